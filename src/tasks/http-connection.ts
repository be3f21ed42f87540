import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { connect as connectTcp, isIP, type LookupFunction } from "node:net";
import type { Duplex } from "node:stream";
import { connect as connectTls } from "node:tls";
import { isRefusedAddress } from "./address-guard.ts";

interface Target {
  host: string;
  port: number;
  isSecure: boolean;
  /** The only addresses that may be dialed. */
  addresses: string[];
}

export interface Network {
  resolve(host: string): Promise<string[]>;
  connect(target: Target, signal: AbortSignal): Promise<Duplex>;
}

export const systemNetwork: Network = {
  resolve: async (host) => (await lookup(host, { all: true })).map(({ address }) => address),
  async connect({ host, port, isSecure, addresses }, signal) {
    const found = addresses.map((address) => ({ address, family: isIP(address) }));
    const checked: LookupFunction = (_host, _options, done) => process.nextTick(done, null, found);
    // Node's default gives up on each address but the last after 250 ms, less than a slow link needs.
    const options = { host, port, lookup: checked, autoSelectFamily: true, autoSelectFamilyAttemptTimeout: 2000 };
    const socket = isSecure ? connectTls({ ...options, servername: isIP(host) ? "" : host }) : connectTcp(options);
    try {
      await once(socket, isSecure ? "secureConnect" : "connect", { signal });
      return socket.setNoDelay();
    } catch (error) {
      socket.destroy();
      throw error instanceof AggregateError ? error.errors.at(-1) : error;
    }
  },
};

/** Resolves the name once and dials only what was checked, so that a second answer cannot differ from the first. */
export async function connectGuarded(url: URL, network: Network, signal: AbortSignal): Promise<Duplex> {
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const addresses = isIP(host) ? [host] : await unlessAborted(network.resolve(host), signal);
  const refused = addresses.find(isRefusedAddress);
  if (refused) throw new Error(`${refused} is a link-local or cloud metadata address, which tasks may not reach`);
  const isSecure = url.protocol === "https:";
  return network.connect({ host, port: Number(url.port || (isSecure ? 443 : 80)), isSecure, addresses }, signal);
}

function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
