import { brokerFor } from "./table.ts";

/** What can be told from the text, without the broker's client. */
export function destinationProblem(url: string, topic: string | undefined): string | undefined {
  const broker = brokerFor(url);
  if (!broker) return "The URL must start with kafka://, nats:// or amqp://, or be that of an SQS queue";
  return topic || broker.name === "SQS" ? undefined : `${broker.name} needs a "topic"`;
}
