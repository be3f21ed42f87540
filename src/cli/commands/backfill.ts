import type { Backfill } from "../../service/triggers/backfill.ts";
import { Client, type ClientOptions } from "../client.ts";
import { printAnswer } from "../output.ts";
import { triggerPath } from "./triggers.ts";

interface BackfillOptions extends ClientOptions {
  from: string;
  to?: string;
  skipSucceeded?: boolean;
  dryRun?: boolean;
}

export async function backfill(flow: string, trigger: string, options: BackfillOptions): Promise<void> {
  const { from, to, skipSucceeded, dryRun } = options;
  const path = `${triggerPath(flow, trigger)}/backfill`;
  const result = await new Client(options).post<Backfill>(path, { from, to, skipSucceeded, dryRun });
  const { times } = result;
  const none = `The range has no past time that is not in line${skipSucceeded ? ", going or done" : " or going"} already.`;
  const lines = [...(times.length > 0 ? times : [none]), `${dryRun ? "Would be put" : "Put"} in line: ${times.length}`];
  printAnswer(options, result, () => lines.join("\n"));
}
