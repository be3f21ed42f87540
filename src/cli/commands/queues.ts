import { Refusal } from "../../runtime/refusal.ts";
import type { QueueJson } from "../../service/workers/queues.ts";
import { Client, type ClientOptions } from "../client.ts";
import { EXIT } from "../exit.ts";
import { age, table } from "../format.ts";
import { print, printJson } from "../output.ts";

export async function queues(
  action: string | undefined,
  name: string | undefined,
  options: ClientOptions,
): Promise<number> {
  if (action !== undefined && (!["pause", "resume"].includes(action) || name === undefined))
    throw new Refusal("invalid", 'Write "baton queues", "baton queues pause NAME" or "baton queues resume NAME".');
  const client = new Client(options);
  const answer = await (action
    ? client.post<QueueJson>(`/v1/queues/${action}`, { name })
    : client.get<QueueJson[]>("/v1/queues"));
  const rows = [answer]
    .flat()
    .map(({ name, paused, depth, oldestAt, workers, lastPollAt, lastWorker }) => [
      name,
      paused ? "paused" : "open",
      String(depth),
      age(oldestAt),
      workers,
      lastPollAt ? `${age(lastPollAt)} ago${lastWorker ? ` by ${lastWorker}` : ""}` : "none seen",
    ]);
  if (options.json) printJson(answer);
  else
    print(
      rows.length === 0
        ? "No queues."
        : table([["QUEUE", "STATE", "DEPTH", "OLDEST", "WORKERS", "LAST POLL"], ...rows]),
    );
  return EXIT.succeeded;
}
