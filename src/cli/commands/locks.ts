import { Refusal } from "../../runtime/refusal.ts";
import type { LockJson } from "../../service/runs/locks.ts";
import { Client } from "../client.ts";
import { listing } from "../format.ts";
import { printAnswer } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

export async function locks(
  action: string | undefined,
  name: string | undefined,
  run: string | undefined,
  options: OptionsOf<"locks">,
): Promise<void> {
  if (action !== undefined && (action !== "break" || name === undefined))
    throw new Refusal("invalid", 'Write "baton locks", or "baton locks break NAME [RUN]".');
  const client = new Client(options);
  if (name !== undefined) {
    const broken = await client.ask("POST /v1/locks/break", { name, run, reason: options.reason });
    printAnswer(options, broken, ({ from, name }) => `The run ${from[0]?.run} goes on without the lock ${name}.`);
  } else {
    const all = await client.ask("GET /v1/locks", {});
    printAnswer(options, all, () =>
      listing(["LOCK", "PLACE", "RUN", "FLOW", "TASK"], all.flatMap(rowsOf), "No locks."),
    );
  }
}

function rowsOf({ name, held, waiting, holders, line }: LockJson): string[][] {
  const rows = [
    ...holders.map(({ run, flow, task }) => [name, "holds", run, flow, task ?? ""]),
    ...line.map(({ run, flow, task }, place) => [name, `waits ${place + 1}`, run, flow, task ?? ""]),
  ];
  return held + waiting > rows.length ? [...rows, [name, `and ${held + waiting - rows.length} more`]] : rows;
}
