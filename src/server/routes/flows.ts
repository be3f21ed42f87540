import type { FastifyInstance } from "fastify";
import * as z from "zod";
import { checkAll, checkFlow, type FlowDialect, type SavedFlow } from "../../flow/dialect.ts";
import { bodyJson, sendJson } from "../../runtime/http-exchange.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { read } from "./request.ts";

// There is no `folder` here: where commands run is not for a caller to say.
const SOURCE = z.strictObject({ source: z.string(), file: z.string().min(1).max(4096) });

type FlowJson = Pick<SavedFlow, "name" | "version" | "inputs" | "triggers"> & { description: string | null };
export type AppliedFlow = FlowJson & { changed: boolean };

export function flowRoutes(app: FastifyInstance, { limits }: Runtime, flows: FlowDialect): void {
  app.get("/v1/flows", async (_request, reply) => sendJson(reply, (await flows.list()).map(flowJson)));

  app.post("/v1/flows", async (request, reply) => {
    const body = bodyJson(request, limits);
    const sources = Array.isArray(body) ? read(z.array(SOURCE), body) : [read(SOURCE, body)];
    const saved = await flows.save(await checkAll(sources, async (source) => checkFlow(source, limits)));
    const applied = saved.map((flow): AppliedFlow => ({ ...flowJson(flow), changed: flow.changed }));
    return sendJson(reply, Array.isArray(body) ? applied : applied[0]);
  });
}

function flowJson({ name, version, description, inputs, triggers }: SavedFlow): FlowJson {
  return { name, version, description: description ?? null, inputs, triggers };
}
