import { LONG_WAIT_MS, ServerRefusal } from "../../client/http.ts";
import { hasEnded } from "../../engine/run.ts";
import type { RunJson } from "../../service/runs/run-json.ts";
import { Client } from "../client.ts";
import { confirmStart } from "../confirm.ts";
import { EXIT, exitCodeOf } from "../exit.ts";
import { describeRun } from "../format.ts";
import { readInput } from "../input-file.ts";
import { printAnswer, printNote } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

export async function start(flow: string, options: OptionsOf<"start">): Promise<number> {
  const client = new Client(options);
  const { trigger, once, ifVersion } = options;
  const given = await readInput(options, options.limit, (open) => client.upload(open()));
  const send = (confirmed: boolean | undefined): Promise<RunJson> =>
    client.ask("POST /v1/runs", { flow, trigger, ...given, once, ifVersion, confirmed });
  let run = await send(options.yes).catch(async (error: unknown) => {
    if (!(error instanceof ServerRefusal) || typeof error.unconfirmed !== "string") throw error;
    await confirmStart(flow, error.unconfirmed);
    return send(true);
  });
  if (options.wait) {
    // Said first, since the run goes on if the wait is cut short.
    printNote(`Started the run ${run.id}`);
    while (!hasEnded(run.status)) run = await client.ask("GET /v1/runs/:id", { id: run.id, waitMs: LONG_WAIT_MS });
  }
  printAnswer(options, run, () => (options.wait ? describeRun(run) : run.id));
  return options.wait ? exitCodeOf(run.status) : EXIT.succeeded;
}
