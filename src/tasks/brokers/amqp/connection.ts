import type { Socket } from "node:net";
import { type Channel, type ChannelModel, type ConfirmChannel, connect } from "amqplib";
import { whileConnecting } from "../../../store/drivers/dialing.ts";
import { lastDialError } from "../../driver-error.ts";
import type { Guard } from "../../guard.ts";
import { type BrokerUrl, type Host, readBrokerUrl, socketOptions } from "../url.ts";
import { keepLongIntegers } from "./long-integers.ts";

const CONNECT_MS = 10_000;
const CLOSE_MS = 2000;
/** Either side gives up after two or three of them. RabbitMQ's own minute would hide a dead broker for too long. */
const HEARTBEAT_SECONDS = 5;

export const [ACCESS_REFUSED, NOT_FOUND, RESOURCE_LOCKED, PRECONDITION_FAILED] = [403, 404, 405, 406];

type Refusal = Error & { code: number };

/** A connection, whose calls reject once it has ended. It does not reconnect. */
export class Connection {
  /** Why the broker has stopped reading what is published, while it has. */
  blockedFor: string | undefined;
  private readonly ending = new AbortController();
  readonly ended = this.ending.signal;

  constructor(
    private readonly model: ChannelModel,
    private readonly destroySocket: () => void,
  ) {
    model.on("error", (error) => this.end(error));
    model.on("close", (error) => this.end(error));
    model.on("blocked", (reason) => (this.blockedFor = reason));
    model.on("unblocked", () => (this.blockedFor = undefined));
  }

  async channel(): Promise<Channel> {
    return withoutCrash(await this.model.createChannel());
  }

  async confirmChannel(): Promise<ConfirmChannel> {
    return withoutCrash(await this.model.createConfirmChannel());
  }

  /** On a channel of its own, since the broker refuses a call by closing that. Gives the refusal if it has one of these codes. */
  async attempt(call: (channel: Channel) => Promise<unknown>, ...codes: number[]): Promise<Refusal | undefined> {
    const channel = await this.channel();
    try {
      await call(channel);
    } catch (error) {
      if (codes.includes((error as Refusal).code)) return error as Refusal;
      throw error;
    }
    await channel.close();
    return undefined;
  }

  /** `first` is closed before the connection, which would otherwise overtake what that channel has yet to send. */
  async close(first?: Channel): Promise<void> {
    const politely = async (): Promise<void> => {
      await first?.close().catch(() => {});
      await this.model.close();
    };
    // A broker that is gone, or silent, has nothing more to be told.
    await whileConnecting(politely(), { timeoutMs: CLOSE_MS }).catch(() => {});
    this.end();
  }

  private end(error?: Error): void {
    this.ending.abort(new Error(`The connection to the broker has ended${error ? `: ${error.message}` : ""}`));
    // The client only ends its own half, which a silent broker would leave open.
    this.destroySocket();
  }
}

/** Tries the URL's hosts in order. */
export async function openConnection(text: string, guard: Guard | undefined, signal: AbortSignal): Promise<Connection> {
  const url = readBrokerUrl(text, { port: 5672, securePort: 5671, options: ["heartbeat"] });
  const heartbeat = url.options.get("heartbeat") ?? `${HEARTBEAT_SECONDS}`;
  if (!/^\d{1,4}$/.test(heartbeat)) throw new Error("The URL's heartbeat must be a number of seconds");
  let failure: unknown;
  for (const host of url.hosts) {
    signal.throwIfAborted();
    const socket = new AbortController();
    const opening = openAt(url, host, Number(heartbeat), guard, socket);
    try {
      return await whileConnecting(opening, { timeoutMs: CONNECT_MS / url.hosts.length, signal });
    } catch (error) {
      socket.abort();
      failure = lastDialError(error);
    }
  }
  // The client drops the broker's reason.
  if (/^Expected ConnectionOpenOk/.test((failure as Error).message))
    throw new Error(`The virtual host "${url.path || "/"}" does not exist, or the user may not use it`);
  throw failure;
}

async function openAt(
  url: BrokerUrl,
  host: Host,
  heartbeat: number,
  guard: Guard | undefined,
  socket: AbortController,
): Promise<Connection> {
  const options = { ...(await socketOptions(url, host, guard)), signal: socket.signal };
  socket.signal.throwIfAborted();
  const model = await connect(
    {
      protocol: url.isSecure ? "amqps" : "amqp",
      hostname: host.host,
      port: host.port,
      ...((url.user || url.password) && { username: url.user, password: url.password }),
      vhost: encodeURIComponent(url.path),
      heartbeat,
    },
    { ...options, noDelay: true, clientProperties: { connection_name: "baton" } },
  );
  keepLongIntegers(model);
  const connection = new Connection(model, () => socket.abort());
  guard?.checkConnected((model.connection as unknown as { stream: Socket }).stream);
  return connection;
}

/** A refusal both rejects its call and is emitted, which would end the process if nobody listened. */
function withoutCrash<Opened extends Channel>(channel: Opened): Opened {
  return channel.on("error", () => {});
}
