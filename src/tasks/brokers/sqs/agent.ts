import { once } from "node:events";
import { Agent as HttpAgent } from "node:http";
import { Agent as HttpsAgent } from "node:https";
import { connect as connectTcp, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { whileConnecting } from "../../../store/drivers/dialing.ts";
import { lastDialError } from "../../driver-error.ts";
import type { Guard } from "../../guard.ts";
import { connectThrough } from "../../http/connection.ts";
import { tunnelFor, withoutLogin } from "../../http/proxy.ts";
import { NotSent } from "../broker.ts";
import { socketOptions, tlsOptions } from "../url.ts";
import type { Queue } from "./queue-url.ts";

const CONNECT_MS = 10_000;
/** Less than servers keep an idle connection, so that none is closed under a message. */
const IDLE_MS = 2000;
const MAX_SOCKETS = 64;

/** Makes each of the client's connections, so that the guard sees them all. */
export function agentFor(queue: Queue, guard: Guard | undefined): HttpAgent {
  const Agent = queue.parts.isSecure ? HttpsAgent : HttpAgent;
  return Object.assign(new Agent({ keepAlive: true, timeout: IDLE_MS, maxSockets: MAX_SOCKETS }), {
    createConnection(_options: unknown, done: (error: Error | null, socket?: Socket) => void): void {
      const late = new AbortController();
      whileConnecting(dial(queue, guard, late.signal), { timeoutMs: CONNECT_MS }, () => late.abort()).then(
        (socket) => done(null, socket),
        (error) => done(new NotSent(lastDialError(error).message)),
      );
    },
  });
}

async function dial({ parts, url }: Queue, guard: Guard | undefined, signal: AbortSignal): Promise<Socket> {
  const [host] = parts.hosts;
  const proxy = guard ? withoutLogin(tunnelFor(url)) : tunnelFor(url);
  if (proxy) {
    const ca = tlsOptions(parts, host.host, guard)?.ca as string | Buffer | undefined;
    return (await connectThrough(proxy, url, { signal, guard, ca })) as Socket;
  }
  const options = await socketOptions(parts, host, guard);
  const socket = parts.isSecure ? connectTls(options) : connectTcp(options);
  try {
    await once(socket, parts.isSecure ? "secureConnect" : "connect", { signal });
    guard?.checkConnected(socket);
    return socket.setNoDelay();
  } catch (error) {
    socket.destroy();
    throw error;
  }
}
