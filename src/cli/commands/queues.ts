import { Refusal } from "../../runtime/refusal.ts";
import type { QueueJson } from "../../service/workers/queues.ts";
import { Client, type ClientOptions } from "../client.ts";
import { age, listing } from "../format.ts";
import { printAnswer } from "../output.ts";

export async function queues(
  action: string | undefined,
  name: string | undefined,
  options: ClientOptions,
): Promise<void> {
  if (action !== undefined && (!["pause", "resume"].includes(action) || name === undefined))
    throw new Refusal("invalid", 'Write "baton queues", "baton queues pause NAME" or "baton queues resume NAME".');
  const client = new Client(options);
  const at = action === "pause" ? "POST /v1/queues/pause" : "POST /v1/queues/resume";
  const answer = await (name === undefined ? client.ask("GET /v1/queues", {}) : client.ask(at, { name }));
  const heading = ["QUEUE", "STATE", "DEPTH", "OLDEST", "WORKERS", "LAST POLL"];
  printAnswer(options, answer, () => listing(heading, [answer].flat().map(rowOf), "No queues."));
}

function rowOf({ name, paused, depth, oldestAt, workers, lastPollAt, lastWorker }: QueueJson): string[] {
  const poll = lastPollAt ? `${age(lastPollAt)} ago${lastWorker ? ` by ${lastWorker}` : ""}` : "none seen";
  return [name, paused ? "paused" : "open", String(depth), age(oldestAt), workers, poll];
}
