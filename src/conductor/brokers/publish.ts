import { type JsonObject, stringifyJson } from "../../expressions/json.ts";
import { MessageRefused, NoneBound } from "../../tasks/brokers/broker.ts";
import type { Publishers } from "../../tasks/brokers/publishers.ts";
import type { Guard } from "../../tasks/guard.ts";
import type { Place } from "./provider.ts";

/** As on Conductor, an event may go to an exchange to which nobody listens. */
function unlessUnheard(error: unknown): void {
  if (!(error instanceof NoneBound)) throw error;
}

/** Events with one `key`, which by default is the id, stay in order on a broker that has partitions. */
export async function publishEvent(
  { url, address, declare }: Place,
  { id, key = id, payload }: { id: string; key?: string; payload: JsonObject },
  { publishers, guard, signal }: { publishers: Publishers; guard: Guard | undefined; signal: AbortSignal },
): Promise<void> {
  const addressed = address(id);
  const message = { ...addressed, id, body: Buffer.from(stringifyJson(payload)) };
  if (addressed.key === id) message.key = key;
  const publish = (): Promise<void> => publishers.publish(url, message, guard, signal).catch(unlessUnheard);
  await publish().catch(async (error: unknown) => {
    // The queue, exchange or stream may not exist yet. A message that was refused can safely be sent again.
    if (!declare || !(error instanceof MessageRefused)) throw error;
    await declare(guard, signal);
    await publish();
  });
}
