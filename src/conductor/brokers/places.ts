// Where on a broker Conductor keeps the events of a name such as `kafka:orders`.
import type { Place, Provider } from "./provider.ts";

interface Entry {
  /** Holds the URL that Conductor has in its server's properties. */
  secret: string;
  /** What that URL begins with. */
  scheme: RegExp;
  /** Each imports its broker's client. */
  load(): Promise<Provider>;
}

const NATS = { secret: "conductor_nats", scheme: /^(nats|tls)/i };
const AMQP = { secret: "conductor_amqp", scheme: /^amqp/i };

const PROVIDERS = new Map<string, Entry>([
  ["kafka", { secret: "conductor_kafka", scheme: /^kafka/i, load: async () => (await import("./kafka.ts")).kafka }],
  ["jsm", { ...NATS, load: async () => (await import("./nats.ts")).jsm }],
  ["nats", { ...NATS, load: async () => (await import("./nats.ts")).nats }],
  ["amqp_queue", { ...AMQP, load: async () => (await import("./amqp.ts")).amqpQueue }],
  ["amqp_exchange", { ...AMQP, load: async () => (await import("./amqp.ts")).amqpExchange }],
  ["sqs", { secret: "conductor_sqs", scheme: /^http/i, load: async () => (await import("./sqs.ts")).sqs }],
]);

export const PROVIDER_NAMES = ["conductor", ...PROVIDERS.keys()];

function split(event: string): [entry: Entry | undefined, name: string] {
  const [, provider = "", name = ""] = /^(\w+):(.+)$/s.exec(event) ?? [];
  return [PROVIDERS.get(provider), name];
}

/** Nothing for an event that is not a broker's. */
export function secretFor(event: string): string | undefined {
  return split(event)[0]?.secret;
}

export function needsSecret(event: string): string {
  return `${event} needs its broker's URL. Set it with "baton secrets set ${secretFor(event)}"`;
}

/** Throws if the event's secret is missing or is not for its broker. */
export async function placeOf(
  event: string,
  read: (secret: string) => string | undefined | Promise<string | undefined>,
): Promise<Place> {
  const [entry, name] = split(event);
  if (!entry) throw new Error(`${event} names no broker`);
  const { secret, scheme, load } = entry;
  const url = (await read(secret))?.trim();
  if (!url) throw new Error(needsSecret(event));
  if (!scheme.test(url)) throw new Error(`The secret ${secret} is not the URL of a broker for ${event}`);
  return (await load())(name, splitSettings(url));
}

/** A broker's client refuses options that it does not know, so those that stand for Conductor's properties are taken out. */
function splitSettings(written: string): Parameters<Provider>[1] {
  const [base = "", query = ""] = written.split(/\?(.*)/s);
  const others = query.split("&").filter((option) => option && !/^(group|prefix)=/.test(option));
  const options = new URLSearchParams(query);
  return {
    url: others.length > 0 ? `${base}?${others.join("&")}` : base,
    group: options.get("group") || undefined,
    prefix: options.get("prefix") ?? undefined,
  };
}
