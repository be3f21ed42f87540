import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { type AddressInfo, createServer as createListener, isIPv6 } from "node:net";
import { Server as TlsServer } from "node:tls";
import Fastify, { type FastifyInstance, type FastifyReply, type FastifyRequest } from "fastify";
import { BAD_KEY } from "../access/keys.ts";
import type { Oidc } from "../access/oidc.ts";
import type { Principal } from "../access/principal.ts";
import { overLimit } from "../expressions/limits.ts";
import type { InvalidFlow } from "../flow/compile/checked.ts";
import type { FlowDialect } from "../flow/dialect.ts";
import { Unconfirmed } from "../flow/start.ts";
import { BUDGETS } from "../runtime/budgets.ts";
import { Refusal } from "../runtime/refusal.ts";
import { Assignments } from "../service/agents/assignments.ts";
import { Leases } from "../service/agents/leases.ts";
import { decodeRequests, describeError, sendJson } from "../service/http-exchange.ts";
import type { Log } from "../service/log.ts";
import type { Needs } from "../service/needs.ts";
import { BlobError } from "../store/blobs/content.ts";
import { Api } from "./api.ts";
import { boundConnections, connectionLimit } from "./connections.ts";
import { DIALECTS } from "./dialects.ts";
import { type Exposure, Gate } from "./gate.ts";
import { mcpRoutes } from "./mcp/route.ts";
import { paceRequests } from "./pacing.ts";
import { agentRoutes } from "./routes/agents.ts";
import { commonRoutes } from "./routes/common.ts";
import { consoleFiles } from "./routes/console.ts";
import { healthRoutes } from "./routes/health.ts";
import { hookRoute } from "./routes/hook.ts";
import { openApiRoute } from "./routes/openapi.ts";
import { oidcRoutes, sessionRoutes } from "./routes/session.ts";
import { triggerRoutes } from "./routes/triggers.ts";
import { serveMetrics } from "./telemetry/metrics.ts";
import { countUnknownCalls } from "./telemetry/unknown-calls.ts";
import { allowLongUploads } from "./transfers.ts";
import { boundUploads } from "./uploads.ts";

/** Longer than any SDK keeps an idle connection, so that none writes to one as it closes. */
const KEEP_ALIVE_MS = 320_000;
/** How long requests under way may take once the server is closing. */
const CLOSE_GRACE_MS = 5000;
const IDLE_CHECK_MS = 20;

interface ServerOptions extends Exposure {
  needs: Needs;
  flows: FlowDialect;
  tls?: Tls;
  oidc?: Oidc;
  hasConsole?: boolean;
  /** Without it, the server takes no agents. */
  agentLeaseMs?: number;
  log: Log;
}

export type Tls = { cert: Buffer; key: Buffer };

export function createServer(options: ServerOptions): FastifyInstance {
  const { needs, flows, log } = options;
  const warn = (message: string): void => log.warn(message);
  const gate = new Gate(needs, options, warn);
  const app: FastifyInstance = Fastify({
    ...{ https: options.tls },
    bodyLimit: needs.limits.payloadBytes,
    keepAliveTimeout: KEEP_ALIVE_MS,
    requestTimeout: KEEP_ALIVE_MS,
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: 2000 },
    exposeHeadRoutes: false,
    // Conductor's routes may look through a large store before they open.
    pluginTimeout: 0,
    // The router refuses a malformed path before any error handler is chosen.
    frameworkErrors: (error, _request, reply: FastifyReply) => {
      const { status, message } = describeError(error);
      sendJson(reply.code(status), { status, message });
    },
  });

  decodeRequests(app);
  app.decorateRequest("principal");
  app.addHook("onRequest", (request, _reply, done) => {
    const enter = (principal: Principal): void => {
      request.principal = principal;
      done();
    };
    const admitted = gate.admit(request);
    if (admitted instanceof Promise) admitted.then(enter, done);
    else enter(admitted);
  });
  // A body may be long in coming, and by then the caller's namespace may even be another of the same name.
  app.addHook("preHandler", ({ principal }, _reply, done) =>
    done(principal.isRevoked?.() ? new Refusal("unauthorized", BAD_KEY) : undefined),
  );
  const mostConnections = connectionLimit();
  boundConnections(app, mostConnections, () =>
    warn(`The server holds its most connections, ${mostConnections}, and closes an old one for each new one.`),
  );
  paceRequests(app.server);
  allowLongUploads(app);
  boundUploads(app, needs.limits, BUDGETS.bodies);

  const explain = (error: unknown): { status: number; message: string } => {
    const { status, message } = describeError(error);
    if (status === 500) log.error(error);
    needs.runs.outages.noteFailure(error);
    const isOverLimit = status === 413 && !(error instanceof BlobError);
    return { status, message: isOverLimit ? overLimit("The request", "payloadBytes", needs.limits) : message };
  };
  app.setErrorHandler((error, _request, reply) => {
    const { status, message } = explain(error);
    const problems = error instanceof Refusal ? (error as Partial<InvalidFlow>).problems : undefined;
    const unconfirmed = error instanceof Unconfirmed ? error.trigger : undefined;
    return sendJson(reply.code(status), { status, message, problems, unconfirmed });
  });
  app.setNotFoundHandler((request) => {
    throw new Refusal("missing", `There is no route ${request.method} ${request.url}`);
  });

  healthRoutes(app, needs);
  const api = new Api(app, { ...needs, flows });
  commonRoutes(api);
  if (options.agentLeaseMs) {
    const assignments = new Assignments(needs, options.agentLeaseMs);
    const leases = new Leases(needs, options.agentLeaseMs, (error) => log.error(error));
    agentRoutes(api.with({ assignments, leases }), gate);
    app.addHook("onReady", async () => leases.start());
    app.addHook("preClose", async () => {
      assignments.room.close();
      await leases.stop();
    });
  }
  sessionRoutes(api, gate, options.oidc !== undefined);
  if (options.oidc) oidcRoutes(app, api.needs, gate, options.oidc, explain);
  if (flows.triggers) {
    triggerRoutes(api);
    app.register(hookRoute, { api });
  }
  mcpRoutes(app, api, explain);
  openApiRoute(api);
  const metrics = serveMetrics(app, needs);
  if (options.hasConsole) app.register(consoleFiles);

  const tokenFor = async (request: FastifyRequest, key: string): Promise<string | undefined> =>
    (await gate.pass(request, key)) && needs.keys.tokenFor(key, needs.clock.now());
  const forDialects = {
    needs,
    firesTriggers: flows.triggers !== undefined,
    isAnonymous: options.anonymousConductor === true,
    explain,
    tokenFor,
    warn,
    onUnknownCall: countUnknownCalls(metrics, warn),
  };
  for (const { mount, prefix } of DIALECTS) app.register(mount, { ...forDialects, prefix });
  return app;
}

/** Resolves with the URL that reaches the server from this host. */
export async function listen(app: FastifyInstance, host: string, port: number): Promise<string> {
  // For this name Fastify would make a second server, without the first one's bounds.
  const [first = host, ...others] =
    host === "localhost" ? (await lookup(host, { all: true })).map(({ address }) => address) : [];
  await app.listen({ host: first, port }).catch((error: NodeJS.ErrnoException) => {
    if (error.syscall === undefined) throw error;
    const reason = error.code === "EADDRINUSE" ? "the port is in use. Choose another with --port" : error.message;
    throw new Refusal("unavailable", `Cannot listen on ${host}, port ${port}: ${reason}.`);
  });
  const bound = app.server.address() as AddressInfo;
  for (const other of others) {
    const listener = createListener({ allowHalfOpen: true, noDelay: true }, (socket) =>
      app.server.emit("connection", socket),
    );
    app.server.once("close", () => listener.close());
    // A host may name an IPv6 address that it does not have.
    await once(listener.listen(bound.port, other), "listening").catch(() => {});
  }
  const address = ["0.0.0.0", "::"].includes(bound.address) ? "127.0.0.1" : bound.address;
  return `${app.server instanceof TlsServer ? "https" : "http"}://${isIPv6(address) ? `[${address}]` : address}:${bound.port}`;
}

/** Node closes only the connections that are idle at first, and would keep those of answered long polls alive. */
export async function closeServer(app: FastifyInstance): Promise<void> {
  const sweep = setInterval(() => app.server.closeIdleConnections(), IDLE_CHECK_MS);
  const deadline = setTimeout(() => app.server.closeAllConnections(), CLOSE_GRACE_MS);
  await app.close();
  clearInterval(sweep);
  clearTimeout(deadline);
}
