import type { Outcome } from "../../engine/run.ts";
import { stringifyJson } from "../../expressions/json.ts";
import { MessageRefused, NoneBound } from "../../tasks/brokers/broker.ts";
import { Publishers } from "../../tasks/brokers/publishers.ts";
import type { Executor } from "../../tasks/executor.ts";
import { placeOf } from "../events/places.ts";
import { javaText } from "../paths/java-text.ts";
import { asMap } from "../rows/rows.ts";
import { sentPayload } from "../tasks/event.ts";

/** A message that waits for its confirmation costs little. */
export const PUBLISH_SLOTS = 256;

/** As on Conductor, an event may go to an exchange to which nobody listens. */
function unlessUnheard(error: unknown): void {
  if (!(error instanceof NoneBound)) throw error;
}

/** Publishes an EVENT task's payload to a broker. After a crash it is sent again, with the same id. */
export function eventExecutor(): Executor {
  const publishers = new Publishers();
  return {
    slots: PUBLISH_SLOTS,
    repeatable: true,
    close: () => publishers.close(),
    async run(input, signal, { attemptId: id, guard, secret }): Promise<Outcome> {
      const payload = sentPayload(asMap(input));
      const { url, address, declare } = await placeOf(javaText(payload.event_produced ?? null), (name) =>
        secret?.(name),
      );
      const [message, checker] = [{ ...address(id), id, body: Buffer.from(stringifyJson(payload)) }, await guard?.()];
      const publish = (): Promise<void> => publishers.publish(url, message, checker, signal).catch(unlessUnheard);
      await publish().catch(async (error: unknown) => {
        // The queue, exchange or stream may not exist yet. A message that was refused can safely be sent again.
        if (!declare || !(error instanceof MessageRefused)) throw error;
        await declare(checker, signal);
        await publish();
      });
      return { status: "succeeded" };
    },
  };
}
