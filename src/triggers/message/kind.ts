// biome-ignore-all lint/suspicious/noTemplateCurlyInString: it describes the syntax
import type { JsonObject } from "../../expressions/json.ts";
import { about, COUNT, STRING, settings, TEXT } from "../../expressions/shapes.ts";
import { TEMPLATE_START } from "../../expressions/template.ts";
import { digestOf } from "../../runtime/digest.ts";
import type { Setting, TriggerKind } from "../kind.ts";
import { fillUrl, readSecretUrl, shownUrl } from "../secret-url.ts";
import type { Handle } from "./consume.ts";
import { writtenProblem } from "./subscription.ts";

interface Settings {
  url: string;
  topic?: string;
  group?: string;
  maxRunning?: number;
}

/** Every broker takes a name of this length, with the hash after it. */
const GROUP_LENGTH = 60;

export const message: TriggerKind<Settings> = {
  shape: () =>
    about(
      "Fires for each message on Kafka, NATS JetStream, AMQP or SQS.",
      settings(
        { url: about("kafka://, nats://, amqp:// or an SQS queue's URL. It may hold ${{ secrets.NAME }}.", STRING) },
        {
          topic: about("The topic, subject or queue. SQS has none, since its URL names the queue.", TEXT),
          group: about("The name by which the broker remembers what was read. Default: this trigger's own.", TEXT),
          max_running: about("While this many of its runs are going, further messages stay in the broker.", COUNT),
        },
      ),
    ),
  read(setting) {
    const written = setting.get("url");
    const url = written ? readSecretUrl(written) : "";
    const [topic, group] = ["topic", "group"].map((key) => readName(setting.get(key), key));
    const most = setting.get("max_running");
    const problem = written && writtenProblem({ url, topic });
    if (problem) (setting.get(problem.key) ?? setting).report("value.invalid", `${problem.message}.`);
    return { url, topic, group, maxRunning: most && Number(most.text) };
  },
  facts: ["message"],
  describe: ({ url, topic, maxRunning }) =>
    `messages ${topic === undefined ? "" : `of ${topic} `}at ${shownUrl(url)}${maxRunning ? `, up to ${maxRunning} running` : ""}`,
  label: ({ url, topic }) => topic ?? shownUrl(url),
  requires: ({ url }) => ({ url }),
  identity: ({ url, topic }) => topic ?? shownUrl(url),
  maxRunning: ({ maxRunning }) => maxRunning,
  keepsFailures: true,
  eventOf(_settings, facts) {
    const given = { body: null, key: null, headers: {}, id: null, ...(facts.message as JsonObject) };
    return { facts: { message: given }, id: given.id ?? undefined };
  },
  reread: async ({ read }, ...rest) => (await import("./event.ts")).reread(await read(), ...rest),
  source: {
    // One reader keeps the order of a key's messages, and the count of `max_running`, exact.
    isExclusive: true,
    async watch({ url, topic, group }, bookmark, fire, signal, server) {
      const [{ consume }, { fireMessage }] = await Promise.all([import("./consume.ts"), import("./event.ts")]);
      const subscription = { url: fillUrl(url, server), topic, group: group ?? defaultGroup(server.origin), bookmark };
      const handle: Handle = (each, order) => order.add(each.key, (place) => fireMessage(each, place, fire, server));
      await consume(subscription, handle, signal, server);
    },
  },
};

/** Brokers allow few characters in a name, so the hash is what tells two triggers apart. */
export function defaultGroup(origin: string): string {
  return `baton-${origin.replace(/\W/g, "-").slice(0, GROUP_LENGTH)}-${digestOf(origin).slice(0, 8)}`;
}

function readName(setting: Setting | undefined, key: string): string | undefined {
  if (setting?.text.trim() === "") setting.report("value.invalid", `The ${key} is empty.`);
  if (setting?.text.includes(TEMPLATE_START))
    setting.report("value.invalid", `A trigger's ${key} is fixed text, and cannot hold an expression.`);
  return setting?.text;
}
