import { fork } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import type { Json } from "../../expressions/json.ts";
import { NO_LIMITS } from "../../expressions/limits.ts";
import { readJson } from "../../expressions/read-json.ts";
import type { SqliteJob, SqliteReply } from "./sqlite-thread.ts";

/** In a process of its own: the driver cannot be interrupted, and ending a thread does not stop native code. */
export async function runOnSqlite(job: SqliteJob, signal: AbortSignal): Promise<Json> {
  signal.throwIfAborted();
  const child = fork(createRequire(import.meta.url).resolve("#sqlite-process"), {
    execArgv: [],
    env: {},
    // A terminal's Ctrl-C is for the server, which decides what becomes of its tasks.
    detached: true,
    stdio: "ignore",
    serialization: "advanced",
  });
  let reply: SqliteReply = { error: "The query's process ended without an answer" };
  const kill = (): void => void child.kill("SIGKILL");
  signal.addEventListener("abort", kill);
  child.once("message", (message: SqliteReply) => {
    reply = message;
    kill();
  });
  child.once("spawn", () => child.send(job, () => {}));
  await once(child, "close").finally(() => signal.removeEventListener("abort", kill));
  return outputOf(reply);
}

function outputOf(reply: SqliteReply): Promise<Json> {
  if ("error" in reply) throw new Error(reply.error);
  // The process has applied the limits.
  return readJson(reply.json, "The query's result", NO_LIMITS);
}
