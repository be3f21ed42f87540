import type { Limits } from "../../expressions/limits.ts";
import { readFlowFile } from "../../server/flow-files.ts";
import type { AppliedFlow } from "../../server/routes/flows.ts";
import { Client, type ClientOptions } from "../client.ts";
import { EXIT } from "../exit.ts";
import { print, printJson } from "../output.ts";

export async function apply(files: string[], options: ClientOptions & { limit: Limits }): Promise<number> {
  const sources = [];
  for (const file of files) sources.push({ file, source: (await readFlowFile(file, options.limit)).source });
  const applied = await new Client(options).post<AppliedFlow[]>("/v1/flows", sources);
  if (options.json) printJson(applied);
  else {
    for (const { name, version, changed } of applied) {
      print(changed ? `${name}: saved as version ${version}` : `${name}: unchanged, version ${version}`);
    }
  }
  return EXIT.succeeded;
}
