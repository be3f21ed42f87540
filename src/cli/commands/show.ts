import type { TestJson } from "../../server/routes/explain.ts";
import type { RunJson } from "../../server/run-json.ts";
import { Client, type ClientOptions, runPath } from "../client.ts";
import { EXIT } from "../exit.ts";
import { describeRun } from "../format.ts";
import { print, printJson } from "../output.ts";

export async function show(id: string, options: ClientOptions & { asTest?: boolean }): Promise<number> {
  if (options.asTest) {
    const test = await new Client(options).get<TestJson>(`${runPath(id)}/test`);
    if (options.json) printJson(test);
    else print(test.text.trimEnd());
    return EXIT.succeeded;
  }
  const run = await new Client(options).get<RunJson>(runPath(id));
  if (options.json) printJson(run);
  else print(describeRun(run));
  return EXIT.succeeded;
}
