import { type FlowSource, withoutFolder } from "../../flow/compile/checked.ts";
import { readFlowFile } from "../../flow/files/flow-files.ts";
import { flowFilesAt } from "../../flow/files/flow-paths.ts";
import type { SubmissionJson } from "../../service/definitions/submissions.ts";
import { type Applied, describeApplied } from "../applied.ts";
import { Client } from "../client.ts";
import { isConductorFile } from "../conductor-file.ts";
import { loadConductor } from "../dialects.ts";
import { oneLine, print, printJson, printNote } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

export async function apply(paths: string[], options: OptionsOf<"apply">): Promise<void> {
  const [flows, definitions]: [FlowSource[], FlowSource[]] = [[], []];
  const { recursive, limit: limits } = options;
  for (const file of await flowFilesAt(paths, { recursive, limits, note: printNote })) {
    const source = withoutFolder(await readFlowFile(file, limits));
    (isConductorFile(source) ? definitions : flows).push(source);
  }
  const client = new Client(options);
  const conductor = definitions.length > 0 ? await loadConductor("files") : undefined;
  // Both kinds are checked before either is saved.
  const save = await conductor?.prepareApply(client, definitions, options.limit);
  const applied: Applied[] = flows.length > 0 ? [await client.ask("POST /v1/flows", flows)].flat() : [];
  const saved = (await save?.()) ?? [];
  // Conductor's answers have no place to say what waits for approval.
  const waiting = saved.length > 0 ? await client.ask("GET /v1/submissions", {}) : [];
  for (const { name, version } of saved) {
    const isIt = (each: SubmissionJson): boolean =>
      each.kind === (version === undefined ? "task" : "workflow") &&
      each.name === name &&
      each.version === (version ?? null);
    applied.push({ name, version, changed: true, submission: waiting.find(isIt)?.id });
  }
  if (options.json) printJson(applied);
  else for (const each of applied) print(oneLine(describeApplied(each)));
}
