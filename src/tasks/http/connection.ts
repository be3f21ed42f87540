import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { connect as connectTcp, isIP } from "node:net";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { connect as connectTls } from "node:tls";
import { pinnedTo } from "../../store/drivers/dialing.ts";
import { unlessAborted } from "../abortable.ts";
import { isMetadataName, isRefusedAddress } from "../addresses.ts";
import { lastDialError } from "../driver-error.ts";
import type { Guard } from "../guard.ts";
import { resolveHost } from "../lookup.ts";
import { percentDecode } from "./content.ts";
import { bareHost, type HttpProxy, portOf, tunnelFor } from "./proxy.ts";

/** Behind a proxy, the name server often never answers for outside names. */
const PROXIED_LOOKUP_MS = 1000;
const OWN_TUNNEL_MS = 30_000;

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
  resolve: resolveHost,
  async connect({ host, port, isSecure, addresses }, signal) {
    const options = { ...pinnedTo(addresses), host, port };
    const socket = isSecure ? connectTls({ ...options, servername: isIP(host) ? "" : host }) : connectTcp(options);
    try {
      await once(socket, isSecure ? "secureConnect" : "connect", { signal });
      return socket.setNoDelay();
    } catch (error) {
      socket.destroy();
      throw lastDialError(error);
    }
  },
};

interface Dialing {
  signal: AbortSignal;
  network?: Network;
  guard?: Guard;
  /** The certificate that the far end of a tunnel is checked against. */
  ca?: string | Buffer;
}

/** Resolves the name once and dials only what was checked, so that a second answer cannot differ from the first. */
export async function connectGuarded(url: URL, { network = systemNetwork, signal, guard }: Dialing): Promise<Duplex> {
  const host = bareHost(url);
  const addresses = isIP(host) ? [host] : await unlessAborted(network.resolve(host), signal);
  refuse(addresses.find(isRefusedAddress));
  if (guard) await unlessAborted(guard.check(host, portOf(url), addresses), signal);
  return network.connect({ host, port: portOf(url), isSecure: url.protocol === "https:", addresses }, signal);
}

/** Gives a connection to the proxy for an http URL, and a tunnel to the host for an https one. */
export async function connectThrough(proxy: HttpProxy, url: URL, dialing: Dialing): Promise<Duplex> {
  await guardProxied(url, dialing);
  const socket = await connectGuarded(proxy.url, dialing).catch(blame(proxy));
  if (url.protocol === "http:") return socket;
  const [host, { signal, ca }] = [bareHost(url), dialing];
  try {
    await askForTunnel(socket, proxy, url, signal).catch(blame(proxy));
    const tunnel = connectTls({ socket, host, servername: isIP(host) ? "" : host, ca });
    await once(tunnel, "secureConnect", { signal });
    return tunnel;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/** For Baton's own calls. Undefined where no proxy is to be used. */
export async function openOwnTunnel(url: URL, ca?: string | Buffer): Promise<Duplex | undefined> {
  const proxy = tunnelFor(url);
  return proxy && connectThrough(proxy, url, { ca, signal: AbortSignal.timeout(OWN_TUNNEL_MS) });
}

/** The proxy resolves the name itself, so one that cannot be resolved here is passed on. */
export async function guardProxied(url: URL, { network = systemNetwork, signal, guard }: Dialing): Promise<void> {
  const host = bareHost(url);
  refuse(isMetadataName(host) ? host : undefined);
  const lookUp = (): Promise<string[]> =>
    Promise.race([network.resolve(host).catch(() => []), sleep(PROXIED_LOOKUP_MS, [], { ref: false })]);
  const addresses = isIP(host) ? [host] : await unlessAborted(lookUp(), signal);
  refuse(addresses.find(isRefusedAddress));
  if (guard) await unlessAborted(guard.check(host, portOf(url), addresses), signal);
}

/** The header for the login in a URL, if it has one. */
export function loginHeader(name: string, { username, password }: URL): [name: string, value: string][] {
  return username || password ? [[name, `Basic ${percentDecode(`${username}:${password}`).toString("base64")}`]] : [];
}

async function askForTunnel(socket: Duplex, proxy: HttpProxy, url: URL, signal: AbortSignal): Promise<void> {
  const path = `${url.hostname}:${portOf(url)}`;
  const headers = Object.fromEntries([
    ["host", path],
    ["connection", "keep-alive"],
    ...loginHeader("proxy-authorization", proxy.url),
  ]);
  const asked = request({ method: "CONNECT", path, headers, createConnection: () => socket });
  // After an abort nobody waits for the error of the closing socket.
  asked.on("error", () => {}).end();
  const [{ statusCode = 0, statusMessage }] = (await once(asked, "connect", { signal })) as [IncomingMessage];
  if (statusCode < 200 || statusCode > 299) throw new Error(`it answered ${statusCode} ${statusMessage}`);
}

function blame({ url, variable }: HttpProxy): (error: Error) => never {
  return ({ message }) => {
    throw new Error(`the proxy ${url.origin}, which ${variable} names, could not be used: ${message}`);
  };
}

function refuse(address: string | undefined): void {
  if (address) throw new Error(`${address} is a link-local or cloud metadata address, which tasks may not reach`);
}
