import { sendDeploy } from "../../client/deploy.ts";
import type { FlowSource } from "../../flow/compile/checked.ts";
import { isConductorFile } from "../../flow/files/conductor-file.ts";
import { readFlowFile } from "../../flow/files/flow-files.ts";
import { demandGone, flowFilesAt } from "../../flow/files/flow-paths.ts";
import type { DeployRequest } from "../../flow/operations/deploy.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { describeApplied, describeLeaving } from "../applied.ts";
import { Client } from "../client.ts";
import { confirm } from "../confirm.ts";
import { loadConductor } from "../dialects.ts";
import { describeDryRun } from "../forecast.ts";
import { oneLine, print, printAnswer, printJson, printNote } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";
import { noteUnlisted } from "./check.ts";

export async function apply(paths: string[], options: OptionsOf<"apply">): Promise<void> {
  const [flows, definitions]: [FlowSource[], FlowSource[]] = [[], []];
  const { recursive, limit: limits, prune, count } = options;
  if (count !== undefined && !options.dryRun) throw new Refusal("invalid", "--count goes with --dry-run.");
  const files = await flowFilesAt(paths, { recursive, limits, note: printNote });
  for (const file of files) {
    const source = await readFlowFile(file, limits);
    noteUnlisted(source, limits);
    (isConductorFile(source) ? definitions : flows).push(source);
  }
  const client = new Client(options);
  const conductor = definitions.length > 0 ? await loadConductor("files") : undefined;
  const request: Omit<DeployRequest, "flows"> = {
    definitions: await conductor?.readForApply(client, definitions, limits),
    prune,
  };
  if (options.dryRun) {
    const { saved: _, ...changes } = await sendDeploy(client, flows, { ...request, dryRun: true, count });
    await demandGone(changes.deleted, paths, files);
    return printAnswer(options, changes, describeDryRun);
  }
  if (prune !== undefined) {
    const { deleted } = await sendDeploy(client, flows, { ...request, dryRun: true, count: 0 });
    await demandGone(deleted, paths, files);
    if (deleted.length > 0 && !options.yes) {
      printNote(
        [`These have left the set ${prune}:`, ...deleted.map((each) => `  ${oneLine(describeLeaving(each))}`)].join(
          "\n",
        ),
      );
      await confirm("Delete them, and save the rest?", "Deleting them asks first", "Nothing was applied.");
    }
    if (!options.yes) request.deletes = deleted;
  }
  const { saved, deleted } = await sendDeploy(client, flows, request);
  const waiting = new Map(saved.map(({ name, submission }) => [name, submission]));
  const gone = deleted.map((each) => ({
    ...each,
    changed: true,
    deleted: true,
    submission: each.renamedTo && waiting.get(each.renamedTo),
  }));
  if (options.json) printJson([...saved, ...gone]);
  else for (const each of [...saved, ...gone]) print(oneLine(describeApplied(each)));
  for (const note of saved.flatMap(({ notes = [] }) => notes)) printNote(oneLine(note));
}
