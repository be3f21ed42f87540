import type { Json, JsonObject } from "../../expressions/json.ts";
import type { Executor } from "../executor.ts";
import { inputText } from "../input-text.ts";
import type { Outgoing } from "./broker.ts";
import { Publishers, Unconfirmed } from "./publishers.ts";

type PublishInput = { url: string; topic?: Json; key?: Json; headers?: JsonObject; body?: Json; id: string };

export function publishExecutor(): Executor {
  const publishers = new Publishers();
  return {
    // A message that waits costs little, and those that wait for a dead broker must leave room for other flows'.
    slots: 1024,
    slotsEach: 256,
    repeatable: false,
    async run(input, signal, { guard }) {
      // A secret that was read from a file may end with a line break.
      const url = (input as PublishInput).url.trim();
      try {
        const message = messageOf(input as PublishInput);
        await publishers.publish(url, message, await guard?.(), signal);
        return { status: "succeeded", output: { id: message.id } };
      } catch (error) {
        if (signal.aborted) return { status: "canceled" };
        const failed = { status: "failed", error: (error as Error).message } as const;
        return error instanceof Unconfirmed ? { ...failed, cause: "lost" } : failed;
      }
    },
    close: () => publishers.close(),
  };
}

function messageOf({ id, topic, key, headers = {}, body = "" }: PublishInput): Outgoing {
  const given = Object.entries(headers).flatMap(([name, value]) => (value === null ? [] : [[name, inputText(value)]]));
  if (!given.some(([name = ""]) => /^content-type$/i.test(name)))
    given.push(["content-type", typeof body === "string" ? "text/plain; charset=utf-8" : "application/json"]);
  const text = inputText(body);
  // It would be sent as U+FFFD.
  if (/\p{Surrogate}/u.test(text)) throw new Error("The body has half of a surrogate pair, which UTF-8 cannot hold");
  return {
    id,
    topic: optionalText(topic),
    key: optionalText(key),
    headers: Object.fromEntries(given),
    body: Buffer.from(text),
  };
}

function optionalText(value: Json = null): string | undefined {
  return value === null ? undefined : inputText(value);
}
