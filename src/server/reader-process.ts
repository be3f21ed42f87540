// The program of a reader. It answers one order at a time, on its own connection to the store.

import { closeSync, openSync, rmSync, writeFileSync } from "node:fs";
import { inspect } from "node:util";
import { Worker } from "node:worker_threads";
import { isObject, stringifyJson } from "../expressions/json.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { Order, Outcome } from "../service/readers/messages.ts";
import { connectTo, isDatabaseUrl } from "../store/connect.ts";
import type { Database } from "../store/database.ts";
import { StoreUnavailable } from "../store/faults.ts";
import type { Answerer } from "./reader-calls.ts";

const WRITE_BYTES = 256 * 1024;

let database: Database | undefined;
let answerer: Answerer | undefined;
let lastFile: string | undefined;

async function answer({ settings, work }: Order): Promise<unknown> {
  database ??= isDatabaseUrl(settings.db)
    ? await connectTo(settings.db)
    : (await import("../store/drivers/sqlite/sqlite.ts")).openSqliteToRead(settings.db);
  database.liftTimeLimit?.();
  if ("sql" in work) return database.read((connection) => connection.query(work.sql, ...work.parameters));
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

/** Takes a value, or JSON text in pieces. */
async function print(value: unknown, { memoryBytes, file, fileBytes }: Order["room"]): Promise<Outcome> {
  const isInPieces = Symbol.asyncIterator in Object(value);
  const pieces = isInPieces ? (value as AsyncIterable<string>) : value === undefined ? [] : piecesOf(value, 2);
  const unwritten: string[] = [];
  let [bytes, written] = [0, 0];
  let descriptor: number | undefined;
  const write = (): void => {
    try {
      lastFile = file;
      descriptor ??= openSync(file, "wx", 0o600);
      writeFileSync(descriptor, unwritten.splice(0).join(""));
      written = bytes;
    } catch (error) {
      throw new Refusal("unavailable", `Cannot write a large answer to its file: ${(error as Error).message}`);
    }
  };
  try {
    for await (const piece of pieces) {
      unwritten.push(piece);
      bytes += Buffer.byteLength(piece);
      if (bytes <= memoryBytes) continue;
      if (bytes > fileBytes)
        throw new Refusal(
          "unavailable",
          `The answer is over the ${fileBytes} bytes that are free for this caller's answers. Ask for less at a time.`,
        );
      if (bytes - written > WRITE_BYTES) write();
    }
    if (bytes <= memoryBytes) return { bytes, body: Buffer.from(unwritten.join("")) };
    write();
    return { bytes };
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

function failureOf(error: unknown): Outcome {
  if (error instanceof Refusal) return { refusal: { ...error, message: error.message } };
  if (error instanceof StoreUnavailable) return { refusal: { code: "unavailable", message: error.message } };
  return { fault: inspect(error) };
}

process.on("message", async (order: Order) => {
  const outcome = await answer(order)
    .then((value) => print(value, order.room))
    .catch(failureOf);
  process.send?.(outcome, () => {});
});

process.on("disconnect", async () => {
  if (lastFile) rmSync(lastFile, { force: true });
  await database?.interrupt?.().catch(() => {});
  process.kill(process.pid, "SIGKILL");
});

// Inside a statement this thread would not hear that the server has died, so another looks out for that.
new Worker(new URL("./orphan-thread.js", import.meta.url), { workerData: process.ppid }).unref();
