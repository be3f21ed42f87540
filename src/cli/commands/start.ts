import { LONG_WAIT_MS, ServerRefusal } from "../../client/http.ts";
import { hasEnded } from "../../engine/run.ts";
import type { RunJson } from "../../service/runs/run-json.ts";
import { Client } from "../client.ts";
import { confirmStart } from "../confirm.ts";
import { EXIT, exitCodeOf } from "../exit.ts";
import { describeRun } from "../format.ts";
import { type GivenInput, readInput } from "../input-file.ts";
import { printAnswer, printNote } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

type Send = (client: Client, request: GivenInput & { confirmed?: boolean }) => Promise<RunJson>;

export function start(flow: string, options: OptionsOf<"start">): Promise<number> {
  const { trigger, once, ifVersion } = options;
  return startWith(flow, options, (client, request) =>
    client.ask("POST /v1/runs", { flow, trigger, once, ifVersion, ...request }),
  );
}

export function rerun(id: string, options: OptionsOf<"rerun">): Promise<number> {
  return startWith("the flow", options, (client, request) => client.ask("POST /v1/runs/:id/rerun", { id, ...request }));
}

async function startWith(flow: string, options: OptionsOf<"rerun">, post: Send): Promise<number> {
  const client = new Client(options);
  const given = await readInput(options, options.limit, (open) => client.upload(open()));
  const send = (confirmed: boolean | undefined): Promise<RunJson> => post(client, { ...given, confirmed });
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
