import { runPath } from "../../client/http.ts";
import type { HistoryEntry } from "../../service/runs/history.ts";
import { attemptName } from "../attempt-rows.ts";
import { Client, type ClientOptions } from "../client.ts";
import { table } from "../format.ts";
import { printAnswer } from "../output.ts";

export async function history(id: string, options: ClientOptions): Promise<void> {
  const entries = await new Client(options).get<HistoryEntry[]>(`${runPath(id)}/history`);
  const rows = entries.map(({ at, by, action, task, item, note }) => {
    return [at, by ?? "", task === null ? action : `${action} ${attemptName({ task, item })}`, note ?? ""];
  });
  printAnswer(options, entries, () => table([["AT", "WHO", "DID", "NOTE"], ...rows]));
}
