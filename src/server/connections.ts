import { readFileSync } from "node:fs";
import type { Socket } from "node:net";
import { setImmediate } from "node:timers/promises";
import type { FastifyInstance, FastifyRequest } from "fastify";
import pLimit from "p-limit";
import { shareOf } from "../access/principal.ts";

const MAX_CONNECTIONS = 20_000;
/** The store, commands and requests need files too: this part of the limit on them, and no more than this many. */
const [RESERVED_SHARE, MAX_RESERVED] = [1 / 4, 2048];
/** How long a caller may take none of its answer. */
const STALL_MS = 60_000;
const CLOSINGS_PER_TURN = 64;
/** The holder of connections with no request under way. No caller's name is empty. */
const NOBODY = "";

/** Whose share of the server a request counts against. */
export function callerOf({ principal, socket }: FastifyRequest): string {
  return principal?.hasKey ? `key ${shareOf(principal)}` : `address ${socket.remoteAddress}`;
}

/** Node has raised the limit on open files as far as it may. Only Linux tells how far that is. */
export function connectionLimit(): number {
  const limits = process.platform === "linux" ? readFileSync("/proc/self/limits", "utf8") : "";
  const files = Number(/^Max open files +(\d+)/m.exec(limits)?.[1] ?? Number.POSITIVE_INFINITY);
  return Math.min(MAX_CONNECTIONS, files - Math.min(Math.ceil(files * RESERVED_SHARE), MAX_RESERVED));
}

type Connection = { socket: Socket; holder: string; requests: number };

/** At the limit, a new connection takes the place of the oldest of whoever holds most. Idle ones count as one holder's. */
export function boundConnections(app: FastifyInstance, limit: number, onFull: () => void): void {
  // By their ends, since with TLS a request has another socket than the one that was accepted.
  const byEnds = new Map<string, Connection>();
  const endsOf = (socket: Socket): string => `${socket.remoteAddress} ${socket.remotePort} ${socket.localAddress}`;
  const byHolder = new Map<string, Set<Connection>>();
  let hasBeenFull = false;

  const move = (connection: Connection, holder: string | undefined): void => {
    const before = byHolder.get(connection.holder);
    if (before?.delete(connection) && before.size === 0) byHolder.delete(connection.holder);
    if (holder === undefined || connection.socket.destroyed) return;
    connection.holder = holder;
    if (!byHolder.get(holder)?.add(connection)) byHolder.set(holder, new Set([connection]));
  };

  const makeRoom = (): void => {
    if (!hasBeenFull) onFull();
    hasBeenFull = true;
    const [oldest] = [...byHolder.values()].reduce((most, held) => (held.size > most.size ? held : most), new Set());
    if (!oldest) return;
    byEnds.delete(endsOf(oldest.socket));
    move(oldest, undefined);
    oldest.socket.destroy();
  };

  app.server.on("connection", (socket: Socket) => {
    // Its caller has left already.
    if (!socket.remoteAddress) return void socket.destroy();
    if (byEnds.size >= limit) makeRoom();
    const [ends, connection] = [endsOf(socket), { socket, holder: NOBODY, requests: 0 }];
    byEnds.set(ends, connection);
    move(connection, NOBODY);
    socket.once("close", () => {
      if (byEnds.get(ends) === connection) byEnds.delete(ends);
      move(connection, undefined);
    });
  });

  // When thousands of callers hang up together, Node would close all their sockets before it did anything else.
  const closing = pLimit(CLOSINGS_PER_TURN);
  const closeInTurn = (socket: Socket): void => {
    const final = socket._final;
    socket._final = (done) => void closing(() => setImmediate()).then(() => final.call(socket, done));
  };
  app.server.on("connection", closeInTurn).on("secureConnection", closeInTurn);

  app.addHook("onRequest", (request, reply, done) => {
    const connection = byEnds.get(endsOf(request.socket));
    if (!connection) return done();
    connection.requests++;
    move(connection, callerOf(request));
    reply.raw.once("close", () => --connection.requests === 0 && move(connection, NOBODY));
    done();
  });

  // Node tells here of any silence, also when an idle connection's time is up. A request may wait in silence.
  app.server.setTimeout(STALL_MS, (socket?: Socket) => {
    if (socket && (socket.writableLength > 0 || !byEnds.get(endsOf(socket))?.requests)) socket.destroy();
  });
}
