import type { Broker } from "./broker.ts";

interface Entry {
  /** For people. */
  name: string;
  matches: RegExp;
  /** Clients are large, so each loads on first use. */
  load(): Promise<Broker>;
}

const BROKERS: Entry[] = [
  { name: "AMQP", matches: /^amqp(s|\+tls)?:\/\//i, load: async () => (await import("./amqp/amqp.ts")).amqp },
  { name: "SQS", matches: /^https?:\/\//i, load: async () => (await import("./sqs/sqs.ts")).sqs },
  { name: "Kafka", matches: /^kafka(s|\+tls)?:\/\//i, load: async () => (await import("./kafka/kafka.ts")).kafka },
  { name: "NATS", matches: /^(nats(s|\+tls)?|tls):\/\//i, load: async () => (await import("./nats/nats.ts")).nats },
];

export function brokerFor(url: string): Entry | undefined {
  return BROKERS.find(({ matches }) => matches.test(url));
}
