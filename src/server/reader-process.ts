// The program of a reader. It answers one order at a time, on its own connection to the store.

import { inspect } from "node:util";
import { getHeapStatistics } from "node:v8";
import { Worker } from "node:worker_threads";
import pLimit from "p-limit";
import { isObject, stringifyJson } from "../expressions/json.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { Order, Reply } from "../service/readers/messages.ts";
import { VERSION } from "../service/version.ts";
import { connectTo, isDatabaseUrl } from "../store/connect.ts";
import type { Database } from "../store/database.ts";
import { StoreUnavailable } from "../store/faults.ts";
import type { Answerer } from "./reader-calls.ts";

const PIECE_BYTES = 512 * 1024;

const [oneReply, oneConnection] = [pLimit(1), pLimit(1)];
let database: Database | undefined;
let answerer: Answerer | undefined;
let onContinue = (): void => {};
let heapShareBytes = Number.POSITIVE_INFINITY;
let wholeHeap: Promise<void> | undefined;

/** Resolves once the server says to continue, if the reply waits for that. */
function send(reply: Reply): Promise<void> {
  return oneReply(async () => {
    process.send?.(reply, () => {});
    if ("isWaiting" in reply && reply.isWaiting) await new Promise<void>((resolve) => (onContinue = resolve));
  });
}

/** Large runs are loaded in pages, so a reader that outgrows its share of the heap stops between two of them. */
async function open(db: string): Promise<Database> {
  const opened = isDatabaseUrl(db)
    ? await connectTo(db)
    : (await import("../store/drivers/sqlite/sqlite.ts")).openSqliteToRead(db);
  opened.liftTimeLimit?.();
  async function inTurn<T>(read: () => Promise<T>): Promise<T> {
    if (getHeapStatistics().used_heap_size > heapShareBytes)
      wholeHeap ??= send({ needsWholeHeap: true, isWaiting: true });
    await wholeHeap;
    return oneConnection(read);
  }
  return {
    ...opened,
    read: (work) => inTurn(() => opened.read(work)),
    snapshot: (work) => inTurn(() => opened.snapshot(work)),
  };
}

async function answer({ settings, work }: Order): Promise<unknown> {
  database ??= await open(settings.db);
  if ("sql" in work) return database.read((connection) => connection.query(work.sql, ...work.parameters));
  if (work.version !== VERSION)
    throw new Refusal("unavailable", `Baton ${VERSION} has been installed over ${work.version}. Restart the server.`);
  // A reader that only runs statements never loads the rest of the server.
  answerer ??= (await import("./reader-calls.ts")).answererOn(database, settings);
  return answerer(work);
}

/** A run's answer may be longer than any string can be. */
function* piecesOf(value: unknown, depth: number): Generator<string> {
  const isList = Array.isArray(value);
  if (depth === 0 || !(isList || isObject(value))) return yield stringifyJson(value ?? null);
  let separator = "";
  yield isList ? "[" : "{";
  for (const [key, inner] of isList ? value.entries() : Object.entries(value)) {
    if (!isList && inner === undefined) continue;
    yield isList ? separator : `${separator}${JSON.stringify(key)}:`;
    yield* piecesOf(inner, depth - 1);
    separator = ",";
  }
  yield isList ? "]" : "}";
}

/** Takes a value, or JSON text in pieces. Sends all but the last piece. */
async function print(value: unknown): Promise<Reply> {
  const isInPieces = Symbol.asyncIterator in Object(value);
  const pieces = isInPieces ? (value as AsyncIterable<string>) : value === undefined ? [] : piecesOf(value, 2);
  let unsent = "";
  for await (const piece of pieces) {
    unsent += piece;
    if (unsent.length < PIECE_BYTES) continue;
    const text = Buffer.from(unsent);
    unsent = "";
    for (let at = 0; at < text.length; at += PIECE_BYTES)
      await send({ text: text.subarray(at, at + PIECE_BYTES), isWaiting: true });
  }
  return { text: Buffer.from(unsent), isWaiting: false };
}

function failureOf(error: unknown): Reply {
  if (error instanceof Refusal) return { refusal: { ...error, message: error.message } };
  if (error instanceof StoreUnavailable) return { refusal: { code: "unavailable", message: error.message } };
  return { fault: inspect(error) };
}

process.on("message", async (order: Order | "continue") => {
  if (order === "continue") return onContinue();
  wholeHeap = undefined;
  if (!("sql" in order.work)) heapShareBytes = order.work.heapShareBytes;
  const last = await answer(order).then(print).catch(failureOf);
  // What is left of a call that failed must not ask a server that no longer listens.
  heapShareBytes = Number.POSITIVE_INFINITY;
  await send(last);
});

process.on("disconnect", async () => {
  await database?.interrupt?.().catch(() => {});
  process.kill(process.pid, "SIGKILL");
});

// Inside a statement this thread would not hear that the server has died, so another looks out for that.
new Worker(new URL("./orphan-thread.js", import.meta.url), { workerData: Number(process.argv[2]) }).unref();
