import { existsSync } from "node:fs";
import { basename, join, parse } from "node:path";
import { demandReach, type Principal } from "../../access/principal.ts";
import { guardedName } from "../../catalog/guarded.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { accepted, checkInBackground, judgeInBackground } from "../background/check.ts";
import type { DeclaredFlow, FlowSource } from "../compile/checked.ts";
import type { FlowNeeds } from "../dialect.ts";

/**
 * A text that is sent in place of a flow from the server's own folder keeps that folder, where its scripts are. That
 * lasts for as long as the flow's file is there, so deleting the file is how to hand a flow over to `apply`.
 */
export async function checkWithKeptFolder(
  { flows, catalog, limits }: FlowNeeds,
  caller: Principal,
  sent: FlowSource,
): Promise<DeclaredFlow> {
  await catalog.refresh();
  const guarded = guardedName(catalog);
  const verdict = await judgeInBackground({ ...sent, guarded }, limits);
  const { named } = verdict;
  const name = named ?? parse(sent.file).name;
  const saved = flows.current(name);
  if (guarded || saved?.folder === undefined || !existsSync(join(saved.folder, saved.file))) return accepted(verdict);
  demandReach(caller, "flows", name);
  if (named === undefined && parse(saved.file).name !== name)
    throw new Refusal(
      "conflict",
      `The server has the flow "${name}" from its file ${saved.file}. To replace it, add "name: ${name}" to ${sent.file}.`,
    );
  // Mistakes are told of under the path that the caller knows, unless the flow would then pass for another file's.
  const file = basename(sent.file) === saved.file ? sent.file : saved.file;
  return checkInBackground(
    { ...(await flows.sourceOf(saved)), file, source: sent.source, calendars: sent.calendars, files: sent.files },
    limits,
  );
}
