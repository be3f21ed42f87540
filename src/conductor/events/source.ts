// Reads the broker of one event. Each action of each handler is an event of the trigger, with an id and an entry of its own.
import { randomUUID } from "node:crypto";
import type { Json, JsonObject } from "../../expressions/json.ts";
import type { Incoming } from "../../tasks/brokers/broker.ts";
import type { Fire, SourceServer } from "../../triggers/kind.ts";
import { consume } from "../../triggers/message/consume.ts";
import { fireMessage } from "../../triggers/message/event.ts";
import { defaultGroup } from "../../triggers/message/kind.ts";
import { Place } from "../../triggers/order.ts";
import { placeOf } from "./places.ts";
import type { EventSettings, Received } from "./received.ts";

const MAX_SHOWN_LENGTH = 200;

export async function readEvents(
  { event, sinceMs, handlers }: EventSettings,
  bookmark: Json | undefined,
  fire: Fire<never>,
  signal: AbortSignal,
  server: SourceServer,
): Promise<void> {
  async function handle(message: Incoming): Promise<void> {
    const messageId = message.position ?? message.chosenId ?? message.id ?? randomUUID();
    for (const { name: handler, actions } of handlers)
      for (let action = 0; action < actions; action++) {
        const id = message.id && JSON.stringify([message.id, handler, action]);
        const which = actions > 1 ? `action ${action + 1} of ${handler}` : handler;
        const subject = `${messageId.slice(0, MAX_SHOWN_LENGTH)} to ${which}`;
        const more: Omit<Received, "body" | "key" | "headers"> = { messageId, handler, action };
        const fireAction: Fire<never> = ({ facts, ...rest }) =>
          fire({ ...rest, id, subject, facts: { message: { ...(facts?.message as JsonObject), ...more } } });
        await fireMessage(message, new Place(undefined), fireAction, server);
      }
  }
  const place = await placeOf(event, server.secret);
  const reader = { name: defaultGroup(server.origin), sinceMs };
  const subscription = await place.subscribe(reader, await server.guard(), signal);
  // Whatever their keys, as on Conductor: one message may complete a task of the run that the one before it started.
  let last = Promise.resolve();
  await consume({ ...subscription, bookmark }, (message) => (last = last.then(() => handle(message))), signal, server);
}
