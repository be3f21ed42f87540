import { basename } from "node:path";
import * as z from "zod";
import { demandReach, type Principal } from "../../access/principal.ts";
import { joinSet, leaveSet, type Member, membersOf, type Named } from "../../catalog/sets.ts";
import { stringifyJson } from "../../expressions/json.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { deployerOf } from "../../service/definitions/deployer.ts";
import { operation } from "../../service/operation.ts";
import { JSON_VALUE } from "../../service/shapes.ts";
import type { DeclaredFlow } from "../compile/checked.ts";
import { isAutomatic } from "../compile/triggers.ts";
import { FLOW, type FlowNeeds, type Origin, refuseNamesakes } from "../dialect.ts";
import { COUNT } from "../replay/forecast.ts";
import { changedCallees, dryRunFlow, FLOW_DRY_RUN, type FlowDryRun } from "./dry-runs.ts";
import { APPLIED, appliedJson, checkSent, demandOwnFiles, SOURCE } from "./flows.ts";

const KEY = z.object({ kind: z.string(), name: z.string(), version: z.int().optional() });
const DEPLOY = z.strictObject({
  flows: z.array(SOURCE),
  definitions: z
    .array(z.strictObject({ kind: z.enum(["workflow", "task"]), file: SOURCE.shape.file, body: JSON_VALUE }))
    .optional()
    .describe("Conductor's workflows and task definitions"),
  prune: z
    .string()
    .regex(/^\w[\w./-]{0,99}$/, "Expected a set's name, of up to 100 letters, digits and _ . / -")
    .optional()
    .describe("Marks these as this set, and deletes its other members"),
  deletes: z.array(KEY).optional().describe("Gives 409 unless exactly these are to be deleted"),
  dryRun: z.boolean().optional().describe("Changes nothing, and tells what would change"),
  count: COUNT,
});
const DEPLOYED = z.object({
  saved: z.array(
    APPLIED.partial().extend({
      ...KEY.shape,
      changed: z.boolean(),
      movedFrom: z.string().optional().describe("The set that it has left"),
    }),
  ),
  deleted: z.array(
    KEY.extend({
      file: z.string().describe("The name of the file that it was deployed from"),
      renamedTo: z
        .string()
        .optional()
        .describe("The flow that takes its place. If that waits for approval, so does this"),
    }),
  ),
  flows: z.array(FLOW_DRY_RUN).optional().describe("In a dry run, what each flow's text would change"),
  definitions: z
    .array(KEY.extend({ diff: z.string().describe("Empty if it is unchanged") }))
    .optional()
    .describe("In a dry run, how Conductor's definitions differ"),
});

export type DeployRequest = z.output<typeof DEPLOY>;
export type Deployed = z.output<typeof DEPLOYED>;
type Leaving = Deployed["deleted"][number];

export const deploy = operation(
  {
    needs: "define",
    summary: "Saves flows and Conductor's definitions, and deletes what has left their set: all of that or none",
    request: DEPLOY,
    answer: DEPLOYED,
  },
  async (needs: FlowNeeds, caller, { flows, ...rest }) =>
    deployChecked(needs, caller, await checkSent(needs, caller, flows), rest),
);

export async function deployChecked(
  needs: FlowNeeds,
  caller: Principal,
  checked: DeclaredFlow[],
  request: Omit<DeployRequest, "flows">,
): Promise<Deployed> {
  const { catalog, flows, submissions } = needs;
  const { definitions = [], prune: set, deletes } = request;
  if (set !== undefined && checked.length + definitions.length === 0)
    throw new Refusal("invalid", `Nothing was given, which would delete all of the set "${set}".`);
  await catalog.refresh();
  const others = definitions.length > 0 ? await deployerOf(needs).prepare(definitions, caller) : undefined;
  const kept = [...checked.map(({ flow }) => ({ kind: FLOW, name: flow.name })), ...(others?.names ?? [])];
  const absent = (): Member[] => (set === undefined ? [] : without(membersOf(catalog, set), kept));
  if (request.dryRun) {
    refuseNamesakes(checked);
    const deleted = leaving(needs, caller, absent(), checked);
    const called = changedCallees(needs, checked);
    const played: FlowDryRun[] = [];
    for (const each of checked) {
      const replaced = deleted.find(({ renamedTo }) => renamedTo === each.flow.name)?.name;
      played.push(await dryRunFlow(needs, caller, each, { replaced, count: request.count, called }));
    }
    return { saved: [], deleted, flows: played, definitions: others?.differences() };
  }

  await demandOwnFiles(needs, caller, checked);
  const saveFlows = await flows.prepareSave(checked, caller.name);
  const deployed = await catalog.edit((editor) => {
    const members = absent();
    const deleted = leaving(needs, caller, members, checked);
    if (deletes && keysOf(deletes) !== keysOf(deleted))
      throw new Refusal("conflict", `Someone else has changed the set "${set}" meanwhile. Nothing was applied.`);
    const origins = new Map<string | undefined, Origin>(
      deleted.map(({ name, renamedTo }) => [renamedTo, { flow: name, isEdit: true }]),
    );
    const saved = [
      ...saveFlows(editor, origins).map((flow) => ({ ...appliedJson(needs, flow), kind: FLOW, file: flow.file })),
      ...(others?.save(editor) ?? []).map((each) => ({ ...each, changed: true })),
    ];
    for (const each of deleted.filter(({ renamedTo }) => renamedTo === undefined)) {
      if (each.kind === FLOW) flows.deleteWithin(editor, each.name, caller.name);
      else deployerOf(needs).delete(editor, each, caller);
    }
    // One that was never approved has only its submission to lose.
    for (const member of without(members, deleted)) leaveSet(catalog, editor, member);
    for (const each of members.length > 0 ? submissions.all() : [])
      if (without([each], members).length === 0) submissions.withdraw(editor, each);
    const marked = saved.map(({ file, ...each }) => ({
      ...each,
      movedFrom: set && joinSet(catalog, editor, { set, kind: each.kind, name: each.name, file: basename(file) }),
    }));
    return { saved: marked, deleted };
  });
  flows.triggers?.wake();
  return deployed;
}

function without<T extends Named>(all: T[], others: Named[]): T[] {
  const keys = new Set(others.map(({ kind, name }) => `${kind} ${name}`));
  return all.filter(({ kind, name }) => !keys.has(`${kind} ${name}`));
}

function keysOf(list: z.output<typeof KEY>[]): string {
  return list
    .map(({ kind, name, version }) => JSON.stringify([kind, name, version]))
    .sort()
    .join();
}

/** Of the members that a deploy lacks, those that exist, as the catalog stands. */
function leaving(needs: FlowNeeds, caller: Principal, absent: Member[], checked: DeclaredFlow[]): Leaving[] {
  const { flows } = needs;
  const arriving = new Set(checked.filter(({ flow }) => !flows.has(flow.name)));
  return absent.flatMap(({ kind, name, file }): Leaving[] => {
    demandReach(caller, "flows", name);
    if (kind !== FLOW) {
      const latest = deployerOf(needs).latest({ kind, name });
      return latest ? [{ kind, name, version: latest.version, file }] : [];
    }
    const saved = flows.current(name);
    if (!saved) return [];
    // A flow that comes as another leaves is that one renamed, if it has its file, or triggers that fire alike.
    const [triggers, firesItself] = [stringifyJson(saved.triggers), Object.values(saved.triggers).some(isAutomatic)];
    const namesakes = checked.filter((each) => basename(each.file) === file);
    const heir =
      namesakes.find((each) => namesakes.length === 1 && arriving.has(each)) ??
      [...arriving].find(({ flow }) => firesItself && stringifyJson(flow.triggers) === triggers);
    if (heir) arriving.delete(heir);
    return [{ kind, name, version: saved.version, file, renamedTo: heir?.flow.name }];
  });
}
