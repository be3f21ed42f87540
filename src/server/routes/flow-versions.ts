import { existsSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { type Principal, reaches } from "../../access/principal.ts";
import { checkFlow, type FlowSource, withoutFolder } from "../../flow/compile/checked.ts";
import { dependentsOf, USES } from "../../flow/dependents.ts";
import type { FlowDialect } from "../../flow/dialect.ts";
import { withKeptFolder } from "../../flow/operations/kept-folder.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { WHOLE_NUMBER } from "../../service/request.ts";
import type { Api } from "../api.ts";
import { APPLIED, appliedJson } from "./flows.ts";

const DEPENDENTS = z.array(z.object({ flow: z.string(), uses: z.array(z.enum(USES)) }));
const DELETED = z.object({ name: z.string(), version: z.int(), dependents: DEPENDENTS });
const RESTORABLE = DELETED.omit({ dependents: true });
const RESTORE = z.strictObject({
  version: z.int().min(1),
  replaces: z.int().min(0).optional().describe("Refuses unless this is its latest version, or 0 and it is deleted"),
});

export type Dependents = z.output<typeof DEPENDENTS>;
export type RestorableFlow = z.output<typeof RESTORABLE>;
export type DeletedFlow = z.output<typeof DELETED>;

/** Deletes flows, and brings their earlier versions back. */
export function flowVersionRoutes(api: Api, runtime: Runtime, flows: FlowDialect): void {
  async function dependents(name: string, principal: Principal): Promise<Dependents> {
    return (await dependentsOf(flows, name)).filter(({ flow }) => reaches(principal, "flows", flow));
  }

  /** A version goes back to its folder only while its file is there, and the flow has not moved to another since. */
  async function placed(name: string, old: FlowSource, principal: Principal): Promise<FlowSource> {
    const { folder, file, root = folder } = old;
    const isThere =
      folder !== undefined &&
      existsSync(join(folder, file)) &&
      (root !== flows.followed?.root || flows.followed?.fileOf(name) === join(folder, file));
    if (isThere && (!flows.has(name) || (await flows.find(name)).folder === folder)) return old;
    return withKeptFolder(withoutFolder(old), { flows, runtime, principal });
  }

  api.add(
    {
      at: "GET /v1/flows/:flow/dependents",
      needs: "read",
      summary: "Lists the flows that call it by a fixed name, follow it or send it alerts",
      answer: DEPENDENTS,
    },
    ({ param, principal }) => dependents(param("flow"), principal),
  );

  api.add(
    {
      at: "DELETE /v1/flows/:flow",
      needs: "define",
      summary: "Deletes a flow and stops its triggers. Runs under way go on",
      query: z.strictObject({ version: WHOLE_NUMBER.optional().describe("Refuses unless this is its latest version") }),
      answer: DELETED,
    },
    async ({ param, query, by, principal }) => {
      const { name } = await flows.find(param("flow"));
      const others = (await dependents(name, principal)).filter(({ flow }) => flow !== name);
      return { name, version: await flows.delete(name, by, query.version), dependents: others };
    },
  );

  api.add(
    {
      at: "GET /v1/deleted-flows",
      needs: "read",
      summary: "Lists the flows that are deleted, each with its last version",
      answer: z.array(RESTORABLE),
    },
    async ({ principal }) =>
      (await flows.list({ areDeleted: true }))
        .filter(({ name }) => reaches(principal, "flows", name))
        .map(({ name, version }) => ({ name, version })),
  );

  api.add(
    {
      at: "POST /v1/flows/:flow/restore",
      needs: "define",
      summary: "Saves an earlier version as the next, even of a deleted flow",
      body: RESTORE,
      answer: APPLIED,
    },
    async ({ param, body: { version, replaces }, by, principal }) => {
      const name = param("flow");
      const { definition } = await flows.findVersion(name, version);
      const source = await placed(name, JSON.parse(await runtime.definitions.text(definition)), principal);
      return appliedJson(
        await flows.saveOne({ ...checkFlow(source, runtime.limits), replaces, restores: version }, by),
      );
    },
  );
}
