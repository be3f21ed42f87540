import * as z from "zod";
import { demandReach, type Principal } from "../../access/principal.ts";
import { checkFlow, type FlowSource, withoutFolder } from "../../flow/compile/checked.ts";
import type { FlowDialect } from "../../flow/dialect.ts";
import { withKeptFolder } from "../../flow/operations/kept-folder.ts";
import { reviewFlow, revise } from "../../flow/revision.ts";
import type { Diagram } from "../../runtime/diagram.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Api } from "../api.ts";

const NEW_FILE = "untitled.yaml";
const DRAFT = z.strictObject({
  source: z.string(),
  from: z.string().optional().describe("The saved flow that it is an edit of"),
});
const SAVE = DRAFT.extend({
  replaces: z.int().min(0).describe("Its latest version, or 0 if it is new"),
  renames: z.int().min(1).optional().describe("The latest version of `from`, to delete that flow in the same step"),
});
const REVIEW = z.object({
  name: z.string().optional().describe("What it would be saved as"),
  version: z.int().optional().describe("Set where the text names its version"),
  problems: z.array(
    z.object({
      severity: z.enum(["error", "warning"]),
      code: z.string(),
      message: z.string(),
      line: z.int(),
      column: z.int(),
    }),
  ),
  diagram: z.custom<Diagram>().meta({ type: "object" }).optional().describe("Not for a flow"),
  followedFile: z.string().optional().describe("The file in the server's folder of flows that `from` was loaded from"),
});
const SAVED = z.object({
  name: z.string(),
  version: z.int(),
  submission: z.string().optional().describe("Set if it waits for approval. `version` is then the one that runs, or 0"),
});

export type DraftReview = z.output<typeof REVIEW>;
export type SavedDraft = z.output<typeof SAVED>;

export function draftRoutes(api: Api, runtime: Runtime, flows: FlowDialect): void {
  const { catalog, definitions, limits } = runtime;

  async function sourceOf({ source, from }: z.output<typeof DRAFT>, principal: Principal): Promise<FlowSource> {
    if (from === undefined) return { source, file: NEW_FILE };
    demandReach(principal, "flows", from);
    await catalog.refresh();
    if (!flows.has(from)) return { source, file: `${from}.yaml` };
    const { definition } = await flows.find(from);
    return revise(JSON.parse(await definitions.text(definition)), source, limits);
  }

  api.add(
    {
      at: "POST /v1/drafts/check",
      needs: "define",
      summary: "Lists the errors and warnings of a definition's text, and stores nothing",
      body: DRAFT.extend({ dialect: z.string().default(flows.name) }),
      answer: REVIEW,
    },
    async ({ body, principal }) => {
      if (body.dialect === flows.name) {
        const source = await sourceOf(body, principal);
        return { ...reviewFlow(source, limits), followedFile: source.folder && source.file };
      }
      await catalog.refresh();
      const review = definitions.has(body.dialect) && definitions.dialect(body.dialect).review?.(body.source);
      if (!review) throw new Refusal("invalid", `This server has no dialect ${JSON.stringify(body.dialect)}.`);
      return review;
    },
  );

  api.add(
    {
      at: "POST /v1/drafts/save",
      needs: "define",
      summary: "Saves an edited flow, unless someone else has saved it meanwhile",
      body: SAVE,
      answer: SAVED,
    },
    async ({ body, by, principal }) => {
      const source = await sourceOf(body, principal);
      let checked = checkFlow(source, limits);
      const { name } = checked.flow;
      demandReach(principal, "flows", name);
      const { from, replaces, renames } = body;
      const isEdit = name === from || renames !== undefined;
      // A copy under another name is not the folder's, which would retire it as a leftover.
      if (name !== from && (!isEdit || flows.has(name)))
        checked = checkFlow(await withKeptFolder(withoutFolder(source), { flows, runtime, principal }), limits);
      const origin = from === undefined ? undefined : { flow: from, isEdit, version: renames };
      const { version, submission } = await flows.saveOne({ ...checked, replaces, origin }, by);
      return { name, version, submission };
    },
  );
}
