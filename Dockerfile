# The full image has the compiler that SQLite needs where no binary can be downloaded.
FROM node:26 AS build
WORKDIR /opt/baton
COPY . .
RUN npm run build && npm prune --omit=dev --loglevel=error

FROM node:26-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates curl tini \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/baton/package.json /opt/baton/LICENSE /opt/baton/
COPY --from=build /opt/baton/node_modules /opt/baton/node_modules
COPY --from=build /opt/baton/schema /opt/baton/schema
COPY --from=build /opt/baton/docs /opt/baton/docs
COPY --from=build /opt/baton/dist /opt/baton/dist
RUN ln -s /opt/baton/dist/cli/main.js /usr/local/bin/baton && install -d -o node -g node -m 700 /data

# The image's user `node`, by number so that an orchestrator can see that it is not root.
USER 1000:1000
ENV BATON_DATA=/data BATON_HOST=0.0.0.0
VOLUME /data
WORKDIR /data
EXPOSE 8080
# server.url has the port and scheme in use. A certificate would not be for the loopback address in it.
HEALTHCHECK --interval=10s --start-period=30s \
  CMD curl -fsS --insecure --noproxy '*' "$(cat "$BATON_DATA/server.url")/health" || exit 1
# tini passes signals to Baton alone, and reaps the orphans that commands leave.
ENTRYPOINT ["tini", "--", "baton"]
CMD ["serve"]
