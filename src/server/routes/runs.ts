import type { FastifyInstance } from "fastify";
import * as z from "zod";
import { hasEnded } from "../../engine/run.ts";
import { isObject, type JsonObject } from "../../expressions/json.ts";
import type { FlowDialect } from "../../flow/dialect.ts";
import { bodyJson, bodyText, sendJson } from "../../runtime/http-exchange.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { runJson, runSummary } from "../run-json.ts";
import { findRun, withExistingRun } from "./find-run.ts";
import { read, WAIT_MS, WHOLE_NUMBER } from "./request.ts";

// Inputs are checked in place. A copy made by the schema would lose exact numbers and keys such as `__proto__`.
const START = z.strictObject({
  flow: z.string(),
  trigger: z.string().optional(),
  input: z.custom<JsonObject>(isObject, "Expected an object").optional(),
  textInput: z
    .custom<Record<string, string>>(
      (value) => isObject(value) && Object.values(value).every((text) => typeof text === "string"),
      "Expected an object of strings",
    )
    .optional(),
  confirmed: z.boolean().optional(),
});
const LIST = z.strictObject({
  flow: z.string().optional(),
  status: z.enum(["running", "paused", "canceling", "succeeded", "failed", "canceled"]).optional(),
  before: z.guid("Expected a run's whole id").toLowerCase().optional(),
  limit: WHOLE_NUMBER.pipe(z.number().min(1).max(1000)).default(100),
});
const GET = z.strictObject({ waitMs: WAIT_MS });
const CANCEL = z.strictObject({ force: z.boolean().optional(), reason: z.string().max(10_000).optional() });

export function runRoutes(app: FastifyInstance, runtime: Runtime, flows: FlowDialect): void {
  app.post("/v1/runs", async (request, reply) => {
    const start = read(START, bodyJson(request, runtime.limits));
    const saved = await flows.find(start.flow);
    const launch = await flows.launchSaved(saved, start, "manual");
    if (saved.triggers[launch.trigger]?.confirm && !start.confirmed) {
      const message = `The trigger "${launch.trigger}" asks first. Send "confirmed": true to start it.`;
      return sendJson(reply.code(409), { status: 409, message, unconfirmed: launch.trigger });
    }
    const run = await runtime.start(launch, request.principal.name, runJson);
    return sendJson(reply.code(201), run);
  });

  app.get("/v1/runs", async (request, reply) => {
    const heads = await runtime.store.listRuns(read(LIST, request.query));
    return sendJson(reply, heads.map(runSummary));
  });

  app.get("/v1/runs/:id", async (request, reply) => {
    const { waitMs } = read(GET, request.query);
    const id = await findRun(runtime, request);
    if (waitMs > 0) await runtime.until(id, ({ head }) => hasEnded(head.status), waitMs);
    return sendJson(reply, await withExistingRun(runtime, id, runJson));
  });

  app.post("/v1/runs/:id/cancel", async (request, reply) => {
    const { force, reason } = read(CANCEL, bodyText(request) ? bodyJson(request, runtime.limits) : {});
    const { name } = request.principal;
    const run = await withExistingRun(runtime, await findRun(runtime, request), (live) => {
      const { status } = live.run.head;
      if (hasEnded(status) && status !== "canceled") throw new Refusal("conflict", `The run has already ${status}.`);
      live.send({ type: "cancel", reason: reason ?? `Canceled by ${name}`, force }, name);
      return runJson(live);
    });
    return sendJson(reply, run);
  });
}
