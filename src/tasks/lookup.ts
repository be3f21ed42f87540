import { lookup } from "node:dns/promises";

/** Look-ups share two threads, so the requests to a name that is slow to resolve must not each take a turn. */
const resolving = new Map<string, Promise<string[]>>();

export function resolveHost(host: string): Promise<string[]> {
  const addresses =
    resolving.get(host) ??
    lookup(host, { all: true })
      .then((found) => found.map(({ address }) => address))
      .finally(() => resolving.delete(host));
  resolving.set(host, addresses);
  return addresses;
}
