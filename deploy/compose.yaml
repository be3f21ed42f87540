# Two servers on PostgreSQL. docs/install.md says how to make the .env file that goes beside this one.
name: baton

x-server: &server
  build: ..
  restart: unless-stopped
  # 20 s of --drain, 10 s of a command's grace, and time to store the results.
  stop_grace_period: 45s
  secrets: [secrets_key]
  depends_on:
    postgres: { condition: service_healthy }

x-settings: &settings
  BATON_DB: postgres://baton:${POSTGRES_PASSWORD:?put it in deploy/.env, as docs/install.md shows}@postgres/baton
  BATON_SECRETS_KEY: /run/secrets/secrets_key

services:
  # A server's admin key is named after its host, so that name must outlast the container.
  # Its port is the same inside and out, so that the links it prints work.
  one:
    <<: *server
    hostname: one
    environment: { <<: *settings, BATON_PORT: "8080" }
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["one:/data"]
  two:
    <<: *server
    hostname: two
    environment: { <<: *settings, BATON_PORT: "8081" }
    ports: ["127.0.0.1:8081:8081"]
    volumes: ["two:/data"]
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: baton
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in deploy/.env, as docs/install.md shows}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # Over TCP, since the server that sets up a new database answers on the socket and then stops.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=baton]
      interval: 5s
      start_period: 1m

secrets:
  secrets_key: { environment: SECRETS_KEY }

volumes:
  one:
  two:
  postgres:
