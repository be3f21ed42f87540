import { existsSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import * as z from "zod";
import { demandReach, type Principal, reaches } from "../../access/principal.ts";
import { guardedName } from "../../catalog/guarded.ts";
import { operation } from "../../service/operation.ts";
import { WHOLE_NUMBER } from "../../service/request.ts";
import { NOTHING } from "../../service/shapes.ts";
import { followedBy } from "../../triggers/workflow/kind.ts";
import { checkInBackground } from "../background/check.ts";
import { type DeclaredFlow, type FlowSource, withoutFolder } from "../compile/checked.ts";
import type { FlowNeeds } from "../dialect.ts";
import { APPLIED, appliedJson, findFlow, NAMED } from "./flows.ts";
import { checkWithKeptFolder } from "./kept-folder.ts";

const USES = ["call", "after", "alert"] as const;
const DEPENDENTS = z.array(z.object({ flow: z.string(), uses: z.array(z.enum(USES)) }));
const DELETED = z.object({ name: z.string(), version: z.int(), dependents: DEPENDENTS });
const RESTORABLE = DELETED.omit({ dependents: true });
const RESTORE = NAMED.extend({
  version: z.int().min(1),
  replaces: z.int().min(0).optional().describe("Refuses unless this is its latest version, or 0 and it is deleted"),
});

export type Dependents = z.output<typeof DEPENDENTS>;
export type RestorableFlow = z.output<typeof RESTORABLE>;

/** The flows that name one, which may be among them. A call whose flow is an expression is known only in its run. */
async function dependents({ flows, charge }: FlowNeeds, caller: Principal, name: string): Promise<Dependents> {
  demandReach(caller, "flows", name);
  const found: Dependents = [];
  for (const saved of await flows.list({ charge })) {
    await nextTurn();
    const has = {
      call: await flows.calls(saved, name),
      after: Object.values(saved.triggers).some(({ after }) => after && followedBy(after).includes(name)),
      alert: Object.values(saved.alerts).some(({ target }) => target.by === "call" && target.to === name),
    };
    const uses = USES.filter((use) => has[use]);
    if (uses.length > 0 && reaches(caller, "flows", saved.name)) found.push({ flow: saved.name, uses });
  }
  return found;
}

/** A version goes back to its folder only while its file is there, and the flow has not moved to another since. */
async function placed(needs: FlowNeeds, caller: Principal, name: string, old: FlowSource): Promise<DeclaredFlow> {
  const { flows } = needs;
  const { folder, file, root = folder } = old;
  const isThere =
    folder !== undefined &&
    existsSync(join(folder, file)) &&
    (root !== flows.followed?.root || flows.followed?.fileOf(name) === join(folder, file));
  if (isThere && (!flows.has(name) || (await flows.find(name)).folder === folder))
    return checkInBackground({ ...old, guarded: guardedName(needs.catalog) }, needs.limits);
  return checkWithKeptFolder(needs, caller, withoutFolder(old));
}

export const listDependents = operation(
  {
    needs: "read",
    summary: "Lists the flows that call it by a fixed name, follow it or send it alerts",
    request: NAMED,
    answer: DEPENDENTS,
  },
  (needs: FlowNeeds, caller, { flow }) => dependents(needs, caller, flow),
);

export const deleteFlow = operation(
  {
    needs: "define",
    summary: "Deletes a flow and stops its triggers. Runs under way go on",
    request: NAMED.extend({ version: WHOLE_NUMBER.optional().describe("Refuses unless this is its latest version") }),
    answer: DELETED,
  },
  async (needs: FlowNeeds, caller, request) => {
    const { flows } = needs;
    const { name } = await findFlow(flows, caller, request.flow);
    const others = (await dependents(needs, caller, name)).filter(({ flow }) => flow !== name);
    return { name, version: await flows.delete(name, caller.name, request.version), dependents: others };
  },
);

export const listDeletedFlows = operation(
  {
    needs: "read",
    summary: "Lists the flows that are deleted, each with its last version",
    request: NOTHING,
    answer: z.array(RESTORABLE),
  },
  async ({ flows, charge }: FlowNeeds, caller) =>
    (await flows.list({ areDeleted: true, charge }))
      .filter(({ name }) => reaches(caller, "flows", name))
      .map(({ name, version }) => ({ name, version })),
);

export const restoreFlow = operation(
  {
    needs: "define",
    summary: "Saves an earlier version as the next, even of a deleted flow",
    request: RESTORE,
    answer: APPLIED,
  },
  async (needs: FlowNeeds, caller, { flow, version, replaces }) => {
    const { flows } = needs;
    demandReach(caller, "flows", flow);
    const checked = await placed(needs, caller, flow, await flows.sourceOf(await flows.findVersion(flow, version)));
    return appliedJson(needs, await flows.saveOne({ ...checked, replaces, restores: version }, caller.name));
  },
);
