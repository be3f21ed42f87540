import { once } from "node:events";
import { connect as connectTcp, isIP, type Socket } from "node:net";
import {
  type ConnectionOptions,
  credsAuthenticator,
  errors,
  type NatsConnection,
  NatsConnectionImpl,
  setTransportFactory,
} from "@nats-io/transport-node";
import { NodeTransport } from "@nats-io/transport-node/lib/node_transport.js";
import { pinnedTo, whileConnecting } from "../../../store/drivers/dialing.ts";
import type { Guard } from "../../guard.ts";
import { socketProblem } from "../socket-error.ts";
import { type BrokerUrl, checkedAddresses, type Host, readBrokerUrl, tlsOptions } from "../url.ts";

const CONNECT_MS = 5000;
export const ANSWER_MS = 8000;
/** A stream drops a message that has the same as a recent one. */
export const MSG_ID_HEADER = "Nats-Msg-Id";

type Options = ConnectionOptions & { dial?(): Promise<Socket> };

/** The library would resolve the name again, and leave the socket of a silent server open. */
class DialedTransport extends NodeTransport {
  /** The library has one transport for the whole process, so a program that embeds Baton reconnects through this too. */
  override dial(server: { hostname: string; port: number }): Promise<Socket> {
    return (this.options as Options).dial?.() ?? super.dial(server);
  }
}

/** To the first of the URL's hosts that answers. It never reconnects, nor dials an address that a server tells it of. */
export async function connectToNats(
  text: string,
  guard: Guard | undefined,
  signal: AbortSignal,
): Promise<NatsConnection> {
  const url = readBrokerUrl(text, { port: 4222, options: ["creds"] });
  if (url.path) throw new Error('A NATS URL ends after its port. Give the subject as "topic"');
  let failure: Error | undefined;
  for (const host of url.hosts) {
    try {
      return await connectTo(url, host, guard, signal);
    } catch (error) {
      signal.throwIfAborted();
      failure ??= new Error(`Cannot connect to NATS at ${host.host}:${host.port}: ${whyNot(error, url)}`);
    }
  }
  throw failure;
}

async function connectTo(url: BrokerUrl, host: Host, guard: Guard | undefined, signal: AbortSignal) {
  const dialing = { timeoutMs: CONNECT_MS, signal };
  const tls = tlsOptions(url, host.host, guard);
  const addresses = await whileConnecting(checkedAddresses(host, guard), dialing);
  const socket = connectTcp({ ...pinnedTo(addresses), ...host, noDelay: true });
  const options: Options = {
    ...loginOf(url),
    servers: `${isIP(host.host) === 6 ? `[${host.host}]` : host.host}:${host.port}`,
    name: "baton",
    tls: (tls as ConnectionOptions["tls"]) ?? null,
    reconnect: false,
    ignoreClusterUpdates: true,
    noAsyncTraces: true,
    pingInterval: ANSWER_MS / 2,
    dial: async () => socket,
  };
  const connect = async (): Promise<NatsConnection> => {
    await once(socket, "connect");
    guard?.checkConnected(socket);
    setTransportFactory({ factory: () => new DialedTransport() });
    return NatsConnectionImpl.connect(options);
  };
  try {
    return await whileConnecting(connect(), dialing);
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/** A user with no password is a token, as in NATS's own URLs. */
function loginOf({ user, password, options }: BrokerUrl): ConnectionOptions {
  const creds = options.get("creds");
  if (creds) return { authenticator: credsAuthenticator(Buffer.from(creds, "base64")) };
  if (!user) return password ? { token: password } : {};
  return password ? { user, pass: password } : { token: user };
}

function whyNot(error: unknown, { isSecure }: BrokerUrl): string {
  if (error instanceof errors.AuthorizationError) return "it refused the user, password or token";
  const problem = socketProblem(error);
  // The server closes with the login unread, so its reset may overtake the TLS alert that says why.
  return isSecure && /ECONNRESET|EPIPE/.test(problem)
    ? `it cut the connection, as it does when it wants a client certificate that it trusts (${problem})`
    : problem;
}

/** The library's words for a lost connection are a bare "timeout" or "closed connection". */
export function explained(error: unknown, connection: NatsConnection): Error {
  if (connection.isClosed()) return new Error("The connection to NATS was lost");
  if (error instanceof errors.TimeoutError) return new Error(`NATS gave no answer in ${ANSWER_MS / 1000} seconds`);
  return error as Error;
}

export function checkSubject(subject: string | undefined): string {
  if (!subject) throw new Error('NATS needs a subject, as "topic"');
  // A space or a line break would end the subject and begin other parts of the protocol.
  if (/[\s\p{Cc}]/u.test(subject) || subject.split(".").includes("") || Buffer.byteLength(subject) > 1000)
    throw new Error("A subject of NATS is words with dots between them, with no spaces, in at most 1000 bytes");
  return subject;
}

export function hasWildcard(subject: string): boolean {
  return subject.split(".").some((word) => word === "*" || word === ">");
}
