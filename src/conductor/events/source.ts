// Reads the broker of one event. Each action of each handler is an event of the trigger, with an id and an entry of its own.
import { randomUUID } from "node:crypto";
import type { Json, JsonObject } from "../../expressions/json.ts";
import type { Fire, SourceServer } from "../../triggers/kind.ts";
import { consume, type Handle } from "../../triggers/message/consume.ts";
import { fireMessage } from "../../triggers/message/event.ts";
import { defaultGroup } from "../../triggers/message/kind.ts";
import { placeOf } from "../brokers/places.ts";
import type { EventSettings, Received } from "./received.ts";

const MAX_SHOWN_LENGTH = 200;

export async function readEvents(
  { event, sinceMs, handlers, onlyStarts }: EventSettings,
  bookmark: Json | undefined,
  fire: Fire<never>,
  signal: AbortSignal,
  server: SourceServer,
): Promise<void> {
  const actions = handlers.flatMap(({ name: handler, actions: count }) =>
    Array.from({ length: count }, (_, action) => {
      return { handler, action, shown: count > 1 ? `action ${action + 1} of ${handler}` : handler };
    }),
  );
  const handle: Handle = (message, order) => {
    // If a later action has to be tried again, the earlier ones must know the message.
    message.id ??= randomUUID();
    const messageId = message.position ?? message.chosenId ?? message.id;
    const fired = actions.map(({ handler, action, shown }) => {
      const id = JSON.stringify([message.id, handler, action]);
      const subject = `${messageId.slice(0, MAX_SHOWN_LENGTH)} to ${shown}`;
      const more: Omit<Received, "body" | "key" | "headers"> = { messageId, handler, action };
      const fireAction: Fire<never> = ({ facts, ...rest }) =>
        fire({ ...rest, id, subject, facts: { message: { ...(facts?.message as JsonObject), ...more } } });
      // One line, whatever their keys. Starts share commits, but a change to a run may need what the message before it did.
      return order.add(event, async (place) => {
        if (!onlyStarts) await place.waitForTurn();
        return fireMessage(message, place, fireAction, server);
      });
    });
    return Promise.all(fired);
  };
  const place = await placeOf(event, server.secret);
  const reader = { name: defaultGroup(server.origin), sinceMs };
  const subscription = await place.subscribe(reader, await server.guard(), signal);
  await consume({ ...subscription, bookmark }, handle, signal, server);
}
