import { once } from "node:events";
import { isIP, type Socket } from "node:net";
import { type ConnectionOptions, checkServerIdentity } from "node:tls";
import pg from "pg";
import { type Dialing, KEEP_ALIVE_MS, whileConnecting } from "../dialing.ts";
import { readAuthorities, readTlsFile } from "../tls-files.ts";
import type { PostgresHost, PostgresSettings, Role } from "./url.ts";

/** Whether each try of a host uses TLS. */
const TRIES = { disable: [false], allow: [false, true], prefer: [true, false] };
const ROLE = `SELECT CASE WHEN pg_is_in_recovery() THEN 'standby' ELSE 'primary' END AS kind,
  CASE current_setting('transaction_read_only') WHEN 'on' THEN 'read-only' ELSE 'read-write' END AS access`;

/**
 * Has the server end the session of a client that has died, and so free its locks, in ten seconds and not two hours.
 * Only some versions and systems have each, so each may fail.
 */
export async function watchClient(client: pg.Client): Promise<void> {
  const probes = "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 1; SET tcp_keepalives_count = 5";
  await client.query(`${probes}; SET tcp_user_timeout = '10s'`).catch(() => {});
  await client.query("SET client_connection_check_interval = '1s'").catch(() => {});
}

/** Tries each host in turn, as libpq does, until one has the role that the URL asks for. */
export async function connectToPostgres(settings: PostgresSettings, options: Dialing): Promise<pg.Client> {
  const { hosts, isShuffled, role = "any" } = settings;
  const order = hosts
    .map((host) => ({ host, place: isShuffled ? Math.random() : 0 }))
    .sort((a, b) => a.place - b.place);
  const errors: Error[] = [];
  for (const wanted of role === "prefer-standby" ? (["standby", "any"] as const) : [role]) {
    for (const { host } of order) {
      try {
        const client = await connectToHost(settings, host, wanted, options);
        // A primary that has failed over may stay silent, and would hold up each new connection.
        if (/^(read-write|primary)$/.test(role)) settings.hosts = [host, ...hosts.filter((other) => other !== host)];
        return client;
      } catch (error) {
        errors.push(error as Error);
      }
    }
  }
  throw together(errors);
}

async function connectToHost(settings: PostgresSettings, host: PostgresHost, role: Role, options: Dialing) {
  const { startup, tls, channelBinding, connectSeconds = 0, keepsAlive, idleSeconds = 0 } = settings;
  const errors: Error[] = [];
  const tries = host.address.startsWith("/") ? [false] : (TRIES[tls.mode as keyof typeof TRIES] ?? [true]);
  for (const usesTls of tries) {
    const config = {
      ...startup,
      host: host.address,
      port: host.port,
      ssl: usesTls && tlsOptions(settings, host),
      sslnegotiation: usesTls ? tls.negotiation : "postgres",
      enableChannelBinding: usesTls && channelBinding !== "disable",
      keepAlive: keepsAlive,
      keepAliveInitialDelayMillis: idleSeconds > 0 ? idleSeconds * 1000 : KEEP_ALIVE_MS,
    };
    // A broken connection also fails its statement.
    const client = new pg.Client(config).on("error", () => {});
    let mayTryAgain = false;
    client.connection.once("connect", () => (mayTryAgain = true)).once("readyForQuery", () => (mayTryAgain = false));
    const giveUp = (): void => {
      mayTryAgain = false;
      hangUp(client);
    };
    try {
      const timeoutMs = connectSeconds > 0 ? connectSeconds * 1000 : options.timeoutMs;
      await whileConnecting(signIn(client, channelBinding === "require", role), { ...options, timeoutMs }, giveUp);
      return client;
    } catch (error) {
      hangUp(client);
      errors.push(error as Error);
      if (!mayTryAgain) break;
    }
  }
  // That a server has no TLS is no news to one who only preferred it.
  throw together(
    errors.filter(({ message }, index) => index === errors.length - 1 || !/not support SSL/.test(message)),
  );
}

async function signIn(client: pg.Client, needsBinding: boolean, role: Role): Promise<void> {
  const unbound = new Error("channel_binding=require needs TLS, and an account whose password is checked by SCRAM");
  let isBound = false;
  if (needsBinding) {
    // These come before the driver's own listeners, so the password is never sent.
    const refuse = (): void => void socketOf(client).destroy(unbound);
    client.connection
      .on("authenticationCleartextPassword", refuse)
      .on("authenticationMD5Password", refuse)
      .on(
        "authenticationSASL",
        ({ mechanisms }) => (client.ssl && mechanisms.includes("SCRAM-SHA-256-PLUS")) || refuse(),
      )
      .on("authenticationSASLFinal", () => (isBound = true));
  }
  await client.connect();
  if (needsBinding && !isBound) throw unbound;
  if (role === "any") return;
  const [{ kind, access }] = (await client.query(ROLE)).rows;
  if (role !== kind && role !== access) throw new Error(`${client.host}:${client.port} is a ${access} ${kind}`);
}

function tlsOptions({ tls }: PostgresSettings, { name }: PostgresHost): ConnectionOptions {
  const { mode, authorities, passphrase, minVersion, maxVersion } = tls;
  return {
    ca: readAuthorities(authorities),
    crl: readTlsFile(tls.revoked),
    cert: readTlsFile(tls.certificate),
    key: readTlsFile(tls.key),
    passphrase,
    ...(!isIP(name) && { servername: name }),
    ...(minVersion && { minVersion }),
    ...(maxVersion && { maxVersion }),
    rejectUnauthorized: authorities !== undefined,
    checkServerIdentity: (_, peer) => (mode === "verify-full" ? checkServerIdentity(name, peer) : undefined),
  };
}

/** A host that refuses on several addresses gives an error with no message. */
function together(errors: NodeJS.ErrnoException[]): Error {
  const said = new Set(errors.map(({ message, code }) => message || code));
  return (said.size === 1 && errors[0]) || new Error([...said].join("; "), { cause: errors.at(-1) });
}

export function socketOf(client: pg.Client): Socket {
  return client.connection.stream as Socket;
}

/** The driver's own `end` waits for an answer. */
export function hangUp(client: pg.Client): void {
  void client.end().catch(() => {});
  socketOf(client).destroy();
}

/** What the driver's declarations leave out. */
type Wire = pg.Connection & {
  connect(portOrPath: number | string, host?: string): void;
  requestSsl(): void;
  cancel(processId: number, secretKey: number): void;
};
type Keyed = pg.Client & { processID: number; secretKey: number; sslNegotiation: string };

/**
 * Asks the server to stop what a client is running. The request carries that session's secret, so any other server or
 * session ignores it. It needs no free connection slot, passes through poolers, and is encrypted if the client is.
 */
export async function cancelQuery(client: pg.Client, dialing: Dialing): Promise<void> {
  const { host, port, ssl, sslNegotiation, processID, secretKey } = client as Keyed;
  const config = { ssl, sslNegotiation };
  const wire = new pg.Connection(config as pg.ConnectionConfig).on("error", () => {}) as Wire;
  wire.on(ssl ? "sslconnect" : "connect", () => wire.cancel(processID, secretKey));
  if (ssl && sslNegotiation !== "direct") wire.on("connect", () => wire.requestSsl());
  if (host.startsWith("/")) wire.connect(`${host}/.s.PGSQL.${port}`);
  else wire.connect(port, host);
  await whileConnecting(once(wire, "end"), dialing).finally(() => wire.stream.destroy());
}
