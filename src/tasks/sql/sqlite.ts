import { fork } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { paced } from "../paced.ts";
import { UnexpectedCount } from "./conventions.ts";
import type { SqliteJob, SqliteReply } from "./sqlite-thread.ts";

/** In a process of its own: the driver cannot be interrupted, and ending a thread does not stop native code. */
export function runOnSqlite(job: SqliteJob, signal: AbortSignal): Promise<Uint8Array> {
  return paced(() => runInProcess(job, signal));
}

async function runInProcess(job: SqliteJob, signal: AbortSignal): Promise<Uint8Array> {
  signal.throwIfAborted();
  const child = fork(createRequire(import.meta.url).resolve("#sqlite-process"), {
    execArgv: [],
    env: {},
    // A terminal's Ctrl-C is for the server, which decides what becomes of its tasks.
    detached: true,
    stdio: "ignore",
    serialization: "advanced",
  });
  let reply = { error: "The query's process ended without an answer" } as SqliteReply;
  const kill = (): void => void child.kill("SIGKILL");
  signal.addEventListener("abort", kill);
  child.once("message", (message: SqliteReply) => {
    reply = message;
    kill();
  });
  child.once("spawn", () => child.send(job, () => {}));
  await once(child, "close").finally(() => signal.removeEventListener("abort", kill));
  if ("json" in reply) return reply.json;
  throw reply.unexpectedCount === undefined ? new Error(reply.error) : new UnexpectedCount(reply.unexpectedCount);
}
