import * as z from "zod";
import { demandReach, reaches } from "../../access/principal.ts";
import { MAX_CALENDAR_DAYS } from "../../flow/calendars/days.ts";
import { checkAll, checkFlow, type FlowSource } from "../../flow/compile/checked.ts";
import type { FlowDialect, SavedFlow, SaveResult } from "../../flow/dialect.ts";
import { isFlowGraph } from "../../flow/model.ts";
import { withKeptFolder } from "../../flow/operations/kept-folder.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { findRun, readExistingRun } from "../../service/runs/find.ts";
import type { Api } from "../api.ts";

// There is no `folder` here: where commands run is not for a caller to say.
const SOURCE = z.strictObject({
  source: z.string(),
  file: z.string().min(1).max(4096),
  calendars: z.record(z.string(), z.array(z.iso.date()).max(MAX_CALENDAR_DAYS)).optional(),
});
export const FLOW = z.object({
  name: z.string(),
  version: z.int(),
  description: z.string().nullable(),
  inputs: z.custom<SavedFlow["inputs"]>().meta({ type: "object" }),
  triggers: z.custom<SavedFlow["triggers"]>().meta({ type: "object" }),
});
export const APPLIED = FLOW.extend({
  changed: z.boolean(),
  submission: z.string().optional().describe("Set if it waits for approval. `version` is then the one that runs, or 0"),
});
const TEXT = z.object({ name: z.string(), version: z.int(), source: z.string() });

export type FlowJson = z.output<typeof FLOW>;
export type FlowText = z.output<typeof TEXT>;
export type AppliedFlow = z.output<typeof APPLIED>;

export function flowRoutes(api: Api, runtime: Runtime, flows: FlowDialect): void {
  const { limits, definitions } = runtime;

  async function textOf({
    name,
    version,
    definition,
  }: Pick<SavedFlow, "name" | "version" | "definition">): Promise<FlowText> {
    const { source }: FlowSource = JSON.parse(await definitions.text(definition));
    return { name, version, source };
  }

  api.add(
    { at: "GET /v1/flows/:flow", needs: "read", summary: "Gives the text of a flow's latest version", answer: TEXT },
    async ({ param }) => textOf(await flows.find(param("flow"))),
  );

  api.add(
    {
      at: "GET /v1/runs/:id/source",
      needs: "read",
      summary: "Gives the text of the version that a run keeps",
      answer: TEXT,
    },
    async ({ principal, param }) =>
      textOf(
        await readExistingRun(
          api.needs,
          await findRun(api.needs, principal, param("id")),
          ({ run: { head }, graph }) => {
            if (!isFlowGraph(graph)) throw new Refusal("invalid", "Only the run of a flow has a source text.");
            return { name: head.flow, version: head.flowVersion, definition: head.definition };
          },
        ),
      ),
  );

  api.add(
    { at: "GET /v1/flows", needs: "read", summary: "Lists the latest version of each flow", answer: z.array(FLOW) },
    async ({ principal }) => (await flows.list()).filter(({ name }) => reaches(principal, "flows", name)).map(flowJson),
  );

  api.add(
    {
      at: "POST /v1/flows",
      needs: "define",
      summary: "Saves a flow, or all of several or none",
      body: z.union([SOURCE, z.array(SOURCE)]),
      answer: z.union([APPLIED, z.array(APPLIED)]),
    },
    async ({ body, by, principal }) => {
      const checked = await checkAll([body].flat(), async (source) =>
        checkFlow(await withKeptFolder(source, { flows, runtime, principal }), limits),
      );
      for (const { flow } of checked) demandReach(principal, "flows", flow.name);
      const applied = (await flows.save(checked, by)).map(appliedJson);
      return Array.isArray(body) ? applied : (applied[0] as AppliedFlow);
    },
  );
}

export function appliedJson(flow: SaveResult): AppliedFlow {
  return { ...flowJson(flow), changed: flow.changed, submission: flow.submission };
}

export function flowJson({ name, version, description, inputs, triggers }: SavedFlow): FlowJson {
  return { name, version, description: description ?? null, inputs, triggers };
}
