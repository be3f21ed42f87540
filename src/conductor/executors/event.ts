import type { Outcome } from "../../engine/run.ts";
import { Publishers } from "../../tasks/brokers/publishers.ts";
import type { Executor } from "../../tasks/executor.ts";
import { placeOf } from "../brokers/places.ts";
import { publishEvent } from "../brokers/publish.ts";
import { javaText } from "../paths/java-text.ts";
import { asMap } from "../rows/rows.ts";
import { sentPayload } from "../tasks/event.ts";

/** A message that waits for its confirmation costs little. */
export const PUBLISH_SLOTS = 256;

/** Publishes an EVENT task's payload to a broker. After a crash it is sent again, with the same id. */
export function eventExecutor(): Executor {
  const publishers = new Publishers();
  return {
    slots: PUBLISH_SLOTS,
    repeatable: true,
    close: () => publishers.close(),
    async run(input, signal, { attemptId: id, guard, secret }): Promise<Outcome> {
      const payload = sentPayload(asMap(input));
      const place = await placeOf(javaText(payload.event_produced ?? null), (name) => secret?.(name));
      await publishEvent(place, { id, payload }, { publishers, guard: await guard?.(), signal });
      return { status: "succeeded" };
    },
  };
}
