import { connect, type Socket } from "node:net";
import mysql, { type Connection, type ConnectionOptions, type SslOptions } from "mysql2";
import { type Dialing, KEEP_ALIVE_MS, pinnedTo, whileConnecting } from "../dialing.ts";
import { readAuthorities, readTlsFile } from "../tls-files.ts";
import type { MysqlSettings } from "./url.ts";

/**
 * Names a row of `information_schema.processlist`. Its id would not do: behind a balancer, or after a restart, another
 * server has given the same id to someone else.
 */
export const SESSION_NAME = "CONCAT_WS(' ', id, HEX(host), HEX(@@hostname), @@port, @@server_id)";
const FIND_SESSION = `SET @baton_target = (SELECT id FROM information_schema.processlist WHERE ${SESSION_NAME} = ?)`;

export async function connectToMysql(
  settings: MysqlSettings,
  options: ConnectionOptions,
  dialing: Dialing,
): Promise<Connection> {
  const { mode } = settings.tls;
  if (mode === "DISABLED" || (mode === "PREFERRED" && settings.socket)) return open(settings, options, dialing);
  return open(settings, { ...options, ssl: tlsOptions(settings) }, dialing).catch((error: NodeJS.ErrnoException) => {
    const lacksTls =
      error.code === "HANDSHAKE_NO_SSL_SUPPORT" || (error.code === "HANDSHAKE_SSL_ERROR" && !settings.tls.authorities);
    if (mode === "PREFERRED" && lacksTls) return open(settings, options, dialing);
    throw error;
  });
}

async function open(settings: MysqlSettings, options: ConnectionOptions, dialing: Dialing) {
  const { host, port, socket, account, addresses } = settings;
  const pinned = addresses && pinnedTo(addresses);
  const stream = socket
    ? connect(socket)
    : connect({ ...pinned, host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS });
  // The driver does not tell TLS an IP address, so Node would check the certificate against "localhost".
  // Its last resort before that is the socket's `_host`.
  Object.assign(stream, { _host: host });
  const connection = mysql
    .createConnection({ ...options, ...account, host, port, socketPath: socket, stream, connectTimeout: 0 })
    // A broken connection also fails its statement.
    .on("error", () => {});
  try {
    await whileConnecting(connection.promise().connect(), dialing, () => hangUp(connection));
    return connection;
  } catch (error) {
    hangUp(connection);
    if ((error as NodeJS.ErrnoException).code !== "PUBLIC_KEY_RETRIEVAL_NOT_ALLOWED") throw error;
    throw new Error("MySQL takes this account's password only over TLS. Add ?ssl-mode=VERIFY_IDENTITY or REQUIRED.");
  }
}

function tlsOptions({ tls: { mode, authorities, certificate, key } }: MysqlSettings): SslOptions {
  const isVerified = mode.startsWith("VERIFY");
  return {
    ca: readAuthorities(authorities ?? (isVerified ? "system" : undefined)),
    cert: readTlsFile(certificate),
    key: readTlsFile(key),
    verifyIdentity: mode === "VERIFY_IDENTITY",
    rejectUnauthorized: isVerified || authorities !== undefined,
  };
}

/** Ends the session of that `SESSION_NAME`, and with it its statement. */
export async function killSession(settings: MysqlSettings, name: string, dialing: Dialing): Promise<void> {
  const other = await connectToMysql(settings, {}, dialing);
  const kill = async (): Promise<void> => {
    await other.promise().query(FIND_SESSION, [name]);
    await other.promise().query("KILL CONNECTION @baton_target");
  };
  await whileConnecting(kill(), dialing).finally(() => hangUp(other));
}

export function socketOf(connection: Connection): Socket {
  return (connection as unknown as { stream: Socket }).stream;
}

/** The driver's own `destroy` only stops writing. */
export function hangUp(connection: Connection): void {
  connection.end(() => {});
  connection.destroy();
  socketOf(connection).destroy();
}
