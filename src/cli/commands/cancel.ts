import type { RunJson } from "../../server/run-json.ts";
import { Client, type ClientOptions, runPath } from "../client.ts";
import { EXIT } from "../exit.ts";
import { print, printJson } from "../output.ts";

export async function cancel(id: string, options: ClientOptions & { force?: boolean }): Promise<number> {
  const run = await new Client(options).post<RunJson>(`${runPath(id)}/cancel`, { force: options.force });
  if (options.json) printJson(run);
  else print(`The run ${run.id} is ${run.status}.`);
  return EXIT.succeeded;
}
