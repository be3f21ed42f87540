import * as z from "zod";
import { demandReach, type Principal, reaches } from "../../access/principal.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { getDefinition } from "../../service/definitions/definitions.ts";
import type { Needs } from "../../service/needs.ts";
import { operation } from "../../service/operation.ts";
import { ONE_RUN, readExistingRun, runOperation } from "../../service/runs/find.ts";
import { NOTHING } from "../../service/shapes.ts";
import { lackedSecrets } from "../../service/triggers/trigger-json.ts";
import { SHA256 } from "../../store/blobs/content.ts";
import { innerPath } from "../../tasks/files/reference.ts";
import { kindOf } from "../../triggers/table.ts";
import { MAX_CALENDAR_DAYS } from "../calendars/days.ts";
import type { DeclaredFlow, FlowSource } from "../compile/checked.ts";
import type { FlowDialect, FlowNeeds, SavedFlow, SaveResult } from "../dialect.ts";
import { isFlowGraph } from "../model.ts";
import { demandUploaded, hashesOf } from "../stored-files.ts";
import { settingsOf, unsetSettings } from "../values/settings.ts";
import { checkWithKeptFolder } from "./kept-folder.ts";
import { checkTogether } from "./saved-together.ts";

const FILE = z.strictObject({
  name: z
    .string()
    .max(1000)
    .refine((name) => innerPath(name) === name, "Expected a path inside the flow's folder"),
  sha256: z.string().regex(SHA256),
  mode: z.int().min(0).max(0o777),
  listedAs: z.string().describe("The entry of the flow's `files` that stands for it"),
});
// There is no `folder` here: where commands run is not for a caller to say.
export const SOURCE = z.strictObject({
  source: z.string(),
  file: z.string().min(1).max(4096),
  calendars: z.record(z.string(), z.array(z.iso.date()).max(MAX_CALENDAR_DAYS)).optional(),
  files: z.array(FILE).optional().describe("Each must have been uploaded"),
});
export const NAMED = z.strictObject({ flow: z.string() });
const FLOW = z.object({
  name: z.string(),
  version: z.int(),
  description: z.string().nullable(),
  inputs: z.custom<SavedFlow["inputs"]>().meta({ type: "object" }),
  triggers: z.custom<SavedFlow["triggers"]>().meta({ type: "object" }),
});
export const APPLIED = FLOW.extend({
  changed: z.boolean(),
  notes: z.array(z.string()).optional().describe("What keeps it from starting, such as a setting that is not set"),
  submission: z.string().optional().describe("Set if it waits for approval. `version` is then the one that runs, or 0"),
});
const DEFINITION = getDefinition.answer.extend({
  latest: FLOW.nullable().describe("For a YAML flow, the version that a start runs"),
});
const TEXT = z.object({ name: z.string(), version: z.int(), source: z.string(), files: z.array(FILE).optional() });

export type DefinitionJson = z.output<typeof DEFINITION>;
export type FlowJson = z.output<typeof FLOW>;
export type FlowText = z.output<typeof TEXT>;
export type AppliedFlow = z.output<typeof APPLIED>;

async function textOf(
  { definitions }: Needs,
  { name, version, definition }: Pick<SavedFlow, "name" | "version" | "definition">,
): Promise<FlowText> {
  const { source, files }: FlowSource = JSON.parse(await definitions.text(definition));
  return { name, version, source, files };
}

export async function findFlow(flows: FlowDialect, caller: Principal, name: string): Promise<SavedFlow> {
  demandReach(caller, "flows", name);
  return flows.find(name, caller);
}

export const getDefinitionAndFlow = operation(
  { ...getDefinition, answer: DEFINITION },
  async (needs: FlowNeeds, caller, request) => {
    const { flows } = needs;
    const found = await getDefinition(needs, caller, request);
    return { ...found, latest: found.dialect === flows.name ? flowJson(await flows.find(found.name)) : null };
  },
);

export const getFlow = operation(
  { needs: "read", summary: "Gives the text of a flow's latest version", request: NAMED, answer: TEXT },
  async (needs: FlowNeeds, caller, { flow }) => textOf(needs, await findFlow(needs.flows, caller, flow)),
);

export const getRunSource = runOperation(
  { needs: "read", summary: "Gives the text of the version that a run keeps", request: ONE_RUN, answer: TEXT },
  async (needs, _caller, { id }) => {
    const kept = await readExistingRun(needs, id, ({ run: { head }, graph }) => {
      if (!isFlowGraph(graph)) throw new Refusal("invalid", "Only the run of a flow has a source text.");
      return { name: head.flow, version: head.flowVersion, definition: head.definition };
    });
    return textOf(needs, kept);
  },
);

export const listFlows = operation(
  { needs: "read", summary: "Lists the latest version of each flow", request: NOTHING, answer: z.array(FLOW) },
  async ({ flows, charge }: FlowNeeds, caller) =>
    (await flows.list({ charge })).filter(({ name }) => reaches(caller, "flows", name)).map(flowJson),
);

export async function checkSent(needs: FlowNeeds, caller: Principal, sources: FlowSource[]): Promise<DeclaredFlow[]> {
  const checked = await checkTogether(sources, needs.limits, (source) => checkWithKeptFolder(needs, caller, source));
  for (const { flow } of checked) demandReach(caller, "flows", flow.name);
  return checked;
}

/** A hash must not let a key that is limited to some flows put another flow's file, or another key's upload, in its own. */
export async function demandOwnFiles(
  { flows, store, namespace }: FlowNeeds,
  caller: Principal,
  checked: DeclaredFlow[],
): Promise<void> {
  for (const { file, flow, files } of caller.flows ? checked : []) {
    if (!files?.length) continue;
    const saved = flows.current(flow.name);
    const kept = (saved && (await flows.sourceOf(saved)).files) ?? [];
    const sent = await store.blobs.held({ namespace, caller: caller.name }, hashesOf(files));
    demandUploaded(files, new Set([...hashesOf(kept), ...sent]), file);
  }
}

export const saveFlows = operation(
  {
    needs: "define",
    summary: "Saves a flow, or all of several or none",
    request: z.union([SOURCE, z.array(SOURCE)]),
    answer: z.union([APPLIED, z.array(APPLIED)]),
  },
  async (needs: FlowNeeds, caller, sources) => {
    const checked = await checkSent(needs, caller, [sources].flat());
    await demandOwnFiles(needs, caller, checked);
    const applied = (await needs.flows.save(checked, caller.name)).map((flow) => appliedJson(needs, flow));
    return Array.isArray(sources) ? applied : (applied[0] as AppliedFlow);
  },
);

/** What keeps a flow from starting. */
export function notesOn(needs: Needs, flow: Pick<SavedFlow, "name" | "settings" | "triggers">): string[] {
  const unconnected = Object.entries(flow.triggers).flatMap(([name, trigger]) => {
    const kind = kindOf(trigger);
    return (kind?.source ? lackedSecrets(needs, kind, trigger) : []).map((why) => `"${name}" cannot connect. ${why}.`);
  });
  return [...unsetSettings(flow.name, flow.settings, settingsOf(needs.catalog)), ...unconnected];
}

export function appliedJson(needs: Needs, flow: SaveResult): AppliedFlow {
  const unset = notesOn(needs, flow);
  const notes = unset.length > 0 ? unset : undefined;
  return { ...flowJson(flow), changed: flow.changed, notes, submission: flow.submission };
}

function flowJson({ name, version, description, inputs, triggers }: SavedFlow): FlowJson {
  return { name, version, description: description ?? null, inputs, triggers };
}
