import * as z from "zod";
import { demandReach, type Principal } from "../../access/principal.ts";
import type { Diagram } from "../../catalog/diagram.ts";
import { guardedName } from "../../catalog/guarded.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { operation } from "../../service/operation.ts";
import { checkInBackground, reviewInBackground, reviseInBackground } from "../background/check.ts";
import { type FlowSource, withoutFolder } from "../compile/checked.ts";
import { FLOW, type FlowNeeds } from "../dialect.ts";
import { APPLIED } from "./flows.ts";
import { checkWithKeptFolder } from "./kept-folder.ts";

const NEW_FILE = "untitled.yaml";
export const DRAFT = z.strictObject({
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
const SAVED = APPLIED.pick({ name: true, version: true, submission: true });

export type DraftReview = z.output<typeof REVIEW>;
export type SavedDraft = z.output<typeof SAVED>;

export async function sourceOf(
  { flows, catalog, limits }: FlowNeeds,
  caller: Principal,
  { source, from }: z.output<typeof DRAFT>,
): Promise<FlowSource> {
  await catalog.refresh();
  const guarded = guardedName(catalog);
  if (from === undefined) return { source, file: NEW_FILE, guarded };
  demandReach(caller, "flows", from);
  const saved = flows.current(from);
  if (!saved) return { source, file: `${from}.yaml`, guarded };
  return { ...(await reviseInBackground(await flows.sourceOf(saved), source, limits)), guarded };
}

export const reviewDraft = operation(
  {
    needs: "define",
    summary: "Lists the errors and warnings of a definition's text, and stores nothing",
    request: DRAFT.extend({ dialect: z.string().default(FLOW) }),
    answer: REVIEW,
  },
  async (needs: FlowNeeds, caller, request) => {
    const { catalog, definitions, limits } = needs;
    if (request.dialect === FLOW) {
      const source = await sourceOf(needs, caller, request);
      return { ...(await reviewInBackground(source, limits)), followedFile: source.folder && source.file };
    }
    await catalog.refresh();
    const review = definitions.has(request.dialect) && definitions.dialect(request.dialect).review?.(request.source);
    if (!review) throw new Refusal("invalid", `This server has no dialect ${JSON.stringify(request.dialect)}.`);
    return review;
  },
);

export const saveDraft = operation(
  {
    needs: "define",
    summary: "Saves an edited flow, unless someone else has saved it meanwhile",
    request: SAVE,
    answer: SAVED,
  },
  async (needs: FlowNeeds, caller, request) => {
    const { flows, limits } = needs;
    const source = await sourceOf(needs, caller, request);
    let checked = await checkInBackground(source, limits);
    const { name } = checked.flow;
    demandReach(caller, "flows", name);
    const { from, replaces, renames } = request;
    const isEdit = name === from || renames !== undefined;
    // A copy under another name is not the folder's, which would retire it as a leftover.
    if (name !== from && (!isEdit || flows.has(name)))
      checked = await checkWithKeptFolder(needs, caller, withoutFolder(source));
    const origin = from === undefined ? undefined : { flow: from, isEdit, version: renames };
    const { version, submission } = await flows.saveOne({ ...checked, replaces, origin }, caller.name);
    return { name, version, submission };
  },
);
