import * as z from "zod";
import { MAX_CALENDAR_DAYS } from "../../flow/calendars/days.ts";
import { checkAll, checkFlow, type FlowDialect, type SavedFlow } from "../../flow/dialect.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Api } from "../api.ts";

// There is no `folder` here: where commands run is not for a caller to say.
const SOURCE = z.strictObject({
  source: z.string(),
  file: z.string().min(1).max(4096),
  calendars: z.record(z.string(), z.array(z.iso.date()).max(MAX_CALENDAR_DAYS)).optional(),
});
const FLOW = z.object({
  name: z.string(),
  version: z.int(),
  description: z.string().nullable(),
  inputs: z.custom<SavedFlow["inputs"]>().meta({ type: "object" }),
  triggers: z.custom<SavedFlow["triggers"]>().meta({ type: "object" }),
});
const APPLIED = FLOW.extend({ changed: z.boolean() });

export type AppliedFlow = z.output<typeof APPLIED>;

export function flowRoutes(api: Api, { limits }: Runtime, flows: FlowDialect): void {
  api.add({ at: "GET /v1/flows", summary: "Lists the latest version of each flow", answer: z.array(FLOW) }, async () =>
    (await flows.list()).map(flowJson),
  );

  api.add(
    {
      at: "POST /v1/flows",
      summary: "Saves a flow, or all of several or none",
      body: z.union([SOURCE, z.array(SOURCE)]),
      answer: z.union([APPLIED, z.array(APPLIED)]),
    },
    async ({ body }) => {
      const saved = await flows.save(await checkAll([body].flat(), async (source) => checkFlow(source, limits)));
      const applied = saved.map((flow): AppliedFlow => ({ ...flowJson(flow), changed: flow.changed }));
      return Array.isArray(body) ? applied : (applied[0] as AppliedFlow);
    },
  );
}

function flowJson({ name, version, description, inputs, triggers }: SavedFlow): z.output<typeof FLOW> {
  return { name, version, description: description ?? null, inputs, triggers };
}
