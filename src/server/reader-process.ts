// The program of a reader. It answers one order at a time, on its own connection to the store.

import { closeSync, openSync, rmSync, writeFileSync } from "node:fs";
import { inspect } from "node:util";
import { Worker } from "node:worker_threads";
import { stringifyJson } from "../expressions/json.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { Order, Outcome } from "../service/readers/messages.ts";
import { connectTo, isDatabaseUrl } from "../store/connect.ts";
import type { Database } from "../store/database.ts";
import { StoreUnavailable } from "../store/faults.ts";
import type { Answerer } from "./reader-calls.ts";

let database: Database | undefined;
let answerer: Answerer | undefined;
let lastFile: string | undefined;

async function answer({ settings, work }: Order): Promise<unknown> {
  database ??= isDatabaseUrl(settings.db)
    ? await connectTo(settings.db)
    : (await import("../store/drivers/sqlite/sqlite.ts")).openSqliteToRead(settings.db);
  if ("sql" in work) return database.read((connection) => connection.query(work.sql, ...work.parameters));
  // A reader that only runs statements never loads the rest of the server.
  answerer ??= (await import("./reader-calls.ts")).answererOn(database, settings);
  return answerer(work);
}

/** Takes a value, or JSON text in pieces. */
async function print(value: unknown, { memoryBytes, file, fileBytes }: Order["room"]): Promise<Outcome> {
  const isInPieces = Symbol.asyncIterator in Object(value);
  const pieces = isInPieces ? (value as AsyncIterable<string>) : value === undefined ? [] : [stringifyJson(value)];
  const unwritten: string[] = [];
  let [bytes, descriptor] = [0, undefined as number | undefined];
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
      try {
        lastFile = file;
        descriptor ??= openSync(file, "wx", 0o600);
        writeFileSync(descriptor, unwritten.splice(0).join(""));
      } catch (error) {
        throw new Refusal("unavailable", `Cannot write a large answer to its file: ${(error as Error).message}`);
      }
    }
    return descriptor === undefined ? { bytes, body: Buffer.from(unwritten.join("")) } : { bytes };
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
new Worker(new URL("./orphan-thread.js", import.meta.url), { workerData: process.ppid });
