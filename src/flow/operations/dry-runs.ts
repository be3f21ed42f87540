// What a text would change, before it is saved or approved. Nothing here stores anything.

import * as z from "zod";
import { demandReach, type Principal } from "../../access/principal.ts";
import { digestOf } from "../../runtime/digest.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { changeAsPatch } from "../../service/definitions/patch.ts";
import { findSubmission } from "../../service/definitions/submissions.ts";
import { operation } from "../../service/operation.ts";
import { countUpTo } from "../../service/request.ts";
import { checkInBackground } from "../background/check.ts";
import type { DeclaredFlow, FlowSource } from "../compile/checked.ts";
import { distinctFiles } from "../compile/listed-files.ts";
import { isAutomatic } from "../compile/triggers.ts";
import { FLOW, type FlowNeeds, sourceWithSurroundings, storedText } from "../dialect.ts";
import { COUNT, FORECAST, forecast, MAX_COUNT } from "../replay/forecast.ts";
import { DRAFT, sourceOf } from "./drafts.ts";
import { notesOn } from "./flows.ts";

export const FLOW_DRY_RUN = FORECAST.extend({
  version: z.int().describe("The one that runs now, or 0 if it is new"),
  changed: z.boolean().describe("The runs of an unchanged flow are not played"),
  diff: z.string().describe("From the text that runs now, as a unified diff"),
  notes: z.array(z.string()).describe("What would keep it from starting, such as a setting that is not set"),
});

export type FlowDryRun = z.output<typeof FLOW_DRY_RUN>;

/** `replaced` is the flow whose place it would take, if that has another name. */
export async function dryRunFlow(
  needs: FlowNeeds,
  caller: Principal,
  checked: DeclaredFlow,
  { replaced, count, called }: { replaced?: string; count?: number; called?: ReadonlyMap<string, string> },
): Promise<FlowDryRun> {
  const { flows, definitions } = needs;
  const { name } = checked.flow;
  const [saved, text] = [flows.current(replaced ?? name), storedText(checked)];
  const current = saved && (await definitions.text(saved.definition));
  const changed = text !== current;
  const [before, after] = [current ? described(JSON.parse(current)) : "", described(checked)];
  return {
    ...(await forecast(needs, caller, { name, runsOf: replaced, text }, changed ? count : 0, called)),
    version: flows.current(name)?.version ?? 0,
    changed,
    diff: before === after ? "" : changeAsPatch(name, before, after, "to be applied"),
    notes: notesOn(needs, checked.flow),
  };
}

/** By name, the stored texts of those that change and that a task can call. */
export function changedCallees({ flows }: FlowNeeds, checked: DeclaredFlow[]): Map<string, string> {
  const changed = checked.filter((each) => {
    const { triggers = {}, definition } = flows.current(each.flow.name) ?? {};
    const isCallable = Object.values(triggers).some((it) => it.kind === "workflow" && !isAutomatic(it));
    return isCallable && definition !== digestOf(storedText(each));
  });
  return new Map(changed.map((each) => [each.flow.name, storedText(each)]));
}

/** The files have not been uploaded, so only their hashes tell that they differ. */
function described(source: FlowSource): string {
  const files = distinctFiles(source.files).map(
    ({ name, mode, sha256 }) => `# The file ${name}: mode ${mode.toString(8)}, SHA-256 ${sha256}\n`,
  );
  return sourceWithSurroundings(source) + files.join("");
}

export const dryRunDraft = operation(
  {
    needs: "define",
    summary: "Plays a flow's newest runs through an edited text, and stores nothing",
    request: DRAFT.extend({ count: COUNT }),
    answer: FLOW_DRY_RUN,
    inReader: "tests",
  },
  async (needs: FlowNeeds, caller, request) => {
    const checked = await checkInBackground(await sourceOf(needs, caller, request), needs.limits);
    demandReach(caller, "flows", checked.flow.name);
    const { from: replaced, count } = request;
    return dryRunFlow(needs, caller, checked, { replaced, count, called: changedCallees(needs, [checked]) });
  },
);

export const dryRunSubmission = operation(
  {
    needs: "define",
    summary: "Plays a flow's newest runs through a text that waits for approval",
    request: z.strictObject({ id: z.string(), count: countUpTo(MAX_COUNT).optional() }),
    answer: FORECAST,
    inReader: "tests",
  },
  async (needs: FlowNeeds, caller, { id, count }) => {
    await needs.catalog.refresh();
    const submission = findSubmission(needs.submissions, caller, id);
    if (submission.kind !== FLOW) throw new Refusal("invalid", "Only the runs of a flow can be played.");
    const { definition, replaced } = needs.flows.submitted(submission);
    const text = await needs.definitions.text(definition);
    return forecast(needs, caller, { name: submission.name, runsOf: replaced, text }, count);
  },
);
