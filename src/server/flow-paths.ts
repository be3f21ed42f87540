import { stat } from "node:fs/promises";
import { Refusal } from "../runtime/refusal.ts";
import { listFlowFiles } from "./flow-files.ts";

export const TEST_FILE = /\.test(\.ya?ml)$/i;

/** A folder stands for the flows that `--flows` would load. Test files are left out, since `*.yaml` brings them along. */
export async function flowFilesAt(paths: string[]): Promise<string[]> {
  const files: string[] = [];
  for (const path of paths.filter((each) => !TEST_FILE.test(each))) {
    const found = (await stat(path).catch(() => undefined))?.isDirectory() ? await listFlowFiles(path) : [path];
    if (found.length === 0) throw new Refusal("missing", `There is no flow's *.yaml file in ${path}.`);
    files.push(...found);
  }
  if (files.length === 0) throw new Refusal("invalid", `${paths[0]} holds test cases. Play them with "baton test".`);
  return files;
}
