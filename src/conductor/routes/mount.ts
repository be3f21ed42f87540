import type { FastifyInstance, FastifyRequest } from "fastify";
import { member } from "../../expressions/json.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { DialectApiOptions } from "../../service/dialect-api.ts";
import { sendJson, withBodyJson } from "../../service/http-exchange.ts";
import { ConductorDialect } from "../dialect.ts";
import { scriptExecutors } from "../executors/scripts.ts";
import { CONDUCTOR } from "../rows/extra.ts";
import { ADMIN_ROUTES } from "./admin.ts";
import { BULK_ROUTES } from "./bulk.ts";
import { BY_REFERENCE_ROUTES } from "./by-reference.ts";
import { addRoutes } from "./call.ts";
import { CONTROL_ROUTES } from "./control.ts";
import { EVENT_ROUTES } from "./events.ts";
import { METADATA_ROUTES } from "./metadata.ts";
import { POLL_ROUTES } from "./polls.ts";
import { QUEUE_ROUTES } from "./queues.ts";
import { withReaders } from "./reader-routes.ts";
import { RESULT_ROUTES } from "./results.ts";
import { SCHEDULE_ROUTES } from "./schedules.ts";
import { SEARCH_ROUTES } from "./search.ts";
import { SECRET_ROUTES } from "./secrets.ts";
import { TASK_ROUTES } from "./tasks.ts";
import { testingRoutes } from "./testing.ts";
import { EXECUTE_ROUTES } from "./waiting.ts";
import { WORKFLOW_READ_ROUTES } from "./workflow-reads.ts";
import { WORKFLOW_ROUTES } from "./workflows.ts";

const TOKEN_REQUEST_BYTES = 16 * 1024;

async function openToAnonymous(app: FastifyInstance, { anonymous, needs }: ConductorDialect): Promise<void> {
  await anonymous.open();
  app.addHook("onRequest", async ({ principal, routeOptions }) => {
    const { access } = routeOptions.config;
    if (principal.hasKey || typeof access !== "object") return;
    // Workers are spared the read: they reach only runs, each of which is checked by itself.
    if (needs.store.isShared && !access.needs.includes("work")) await needs.catalog.refresh();
    anonymous.demandOpen();
  });
}

export async function mountConductor(
  app: FastifyInstance,
  { needs, firesTriggers, isAnonymous, explain, tokenFor, warn, onUnknownCall }: DialectApiOptions,
): Promise<void> {
  const conductor = needs.definitions.dialect(CONDUCTOR);
  if (!(conductor instanceof ConductorDialect)) throw new Error("conductorInstaller must come first");
  conductor.warn = warn;
  if (isAnonymous) await openToAnonymous(app, conductor);
  // Tests have threads of their own, which start on first use, so they hold up no real run's scripts.
  const testExecutors = new Map(Object.entries(scriptExecutors(needs.limits)));
  app.addHook("onClose", () => Promise.all([...testExecutors.values()].map((executor) => executor.close?.())));

  app.setErrorHandler((error, request, reply) => {
    if (error instanceof Refusal && "violations" in error) {
      const message = "Validation failed, check below errors for detail.";
      return sendJson(reply.code(400), { status: 400, message, retryable: false, validationErrors: error.violations });
    }
    const { status, message } = explain(error);
    // On this word the SDKs fetch a new token and repeat the call.
    const code = status === 401 && request.headers["x-authorization"] ? "INVALID_TOKEN" : undefined;
    return sendJson(reply.code(status), {
      status,
      message,
      error: code,
      instance: needs.runs.serverId,
      retryable: status === 503 || status === 429,
    });
  });

  // SDKs tell a route that is missing from one that takes another method, and fall back differently.
  app.setNotFoundHandler((request: FastifyRequest) => {
    const { method, url } = request;
    onUnknownCall(request);
    const isKnownPath = ["GET", "POST", "PUT", "DELETE"].some((other) => app.findRoute({ method: other, url }));
    if (!isKnownPath) throw new Refusal("missing", `There is no route ${method} ${url}`);
    throw Object.assign(new Error(`Request method '${method}' is not supported`), { statusCode: 405 });
  });

  app.post("/token", { bodyLimit: TOKEN_REQUEST_BYTES, config: { access: "public" } }, async (request, reply) => {
    const secret = await withBodyJson(reply, needs.limits, 0, async (json) => member(json(), "keySecret"));
    const token = typeof secret === "string" ? await tokenFor(request, secret) : undefined;
    if (!token) throw new Refusal("unauthorized", "keySecret is not a key of this server.");
    return { token };
  });

  for (const routes of [
    METADATA_ROUTES,
    WORKFLOW_ROUTES,
    CONTROL_ROUTES,
    POLL_ROUTES,
    RESULT_ROUTES,
    TASK_ROUTES,
    BY_REFERENCE_ROUTES,
    EXECUTE_ROUTES,
    EVENT_ROUTES,
    WORKFLOW_READ_ROUTES,
    QUEUE_ROUTES,
    SEARCH_ROUTES,
    BULK_ROUTES,
    ADMIN_ROUTES,
    SECRET_ROUTES,
    testingRoutes(testExecutors),
    firesTriggers ? SCHEDULE_ROUTES : {},
  ])
    addRoutes(app, conductor, withReaders(routes), explain);
}
