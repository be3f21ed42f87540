import { Refusal } from "../../runtime/refusal.ts";
import type { BrokenLock, LockJson } from "../../service/runs/locks.ts";
import { Client, type ClientOptions } from "../client.ts";
import { EXIT } from "../exit.ts";
import { table } from "../format.ts";
import { print, printJson } from "../output.ts";

export async function locks(
  action: string | undefined,
  name: string | undefined,
  run: string | undefined,
  options: ClientOptions & { reason?: string },
): Promise<number> {
  if (action !== undefined && (action !== "break" || name === undefined))
    throw new Refusal("invalid", 'Write "baton locks", or "baton locks break NAME [RUN]".');
  const client = new Client(options);
  const answer = await (action
    ? client.post<BrokenLock>("/v1/locks/break", { name, run, reason: options.reason })
    : client.get<LockJson[]>("/v1/locks"));
  if (options.json) printJson(answer);
  else if (!Array.isArray(answer)) print(`The run ${answer.from[0]?.run} goes on without the lock ${answer.name}.`);
  else if (answer.length === 0) print("No locks.");
  else print(table([["LOCK", "PLACE", "RUN", "FLOW", "TASK"], ...answer.flatMap(rowsOf)]));
  return EXIT.succeeded;
}

function rowsOf({ name, held, waiting, holders, line }: LockJson): string[][] {
  const rows = [
    ...holders.map(({ run, flow, task }) => [name, "holds", run, flow, task ?? ""]),
    ...line.map(({ run, flow, task }, place) => [name, `waits ${place + 1}`, run, flow, task ?? ""]),
  ];
  return held + waiting > rows.length ? [...rows, [name, `and ${held + waiting - rows.length} more`]] : rows;
}
