import type { Broker } from "./broker.ts";

interface Entry {
  /** For people. */
  name: string;
  matches: RegExp;
  /** Clients are large, so each loads on first use. */
  load(): Promise<Broker>;
}

const BROKERS: Entry[] = [];

export function brokerFor(url: string): Entry | undefined {
  return BROKERS.find(({ matches }) => matches.test(url));
}
