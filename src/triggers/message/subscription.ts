import { TEMPLATE_START } from "../../expressions/template.ts";
import type { Subscription } from "../../tasks/brokers/broker.ts";
import { brokerFor } from "../../tasks/brokers/table.ts";
import { knownPartOf, partsOf } from "../secret-url.ts";

type Named = Pick<Subscription, "url" | "topic">;
type Problem = { key: keyof Named; message: string };

const SQS = /^https?:/i;

/** What is wrong with it, as far as is known without connecting. It never repeats the URL. */
export function subscriptionProblem({ url, topic }: Named): Problem | undefined {
  const broker = brokerFor(url);
  if (!broker)
    return { key: "url", message: "The URL must begin with kafka://, nats:// or amqp://, or be an SQS queue's" };
  try {
    partsOf(url);
  } catch (error) {
    return { key: "url", message: (error as Error).message };
  }
  if (topic === undefined && !SQS.test(url)) return { key: "topic", message: `${broker.name} needs a "topic"` };
  return undefined;
}

/** The same for a URL that may name secrets. What those give is checked by the source, on a server. */
export function writtenProblem({ url, topic }: Named): Problem | undefined {
  if (url.startsWith(TEMPLATE_START)) return undefined;
  const known = knownPartOf(url);
  // With a secret in its host or path, only the scheme is known.
  return subscriptionProblem({ url: known ?? url.replace(/\/\/.*/s, "//host/0/queue"), topic });
}
