import { createRequire } from "node:module";
import pLimit from "p-limit";
import { Piscina } from "piscina";
import { Refusal } from "../../runtime/refusal.ts";
import type { Jobs, Reply } from "./mail-thread.ts";

const PARSE_MS = 120_000;

const pool = new Piscina({
  filename: createRequire(import.meta.url).resolve("#mail-thread"),
  minThreads: 0,
  maxThreads: 1,
  // What a large mail has left behind goes with the thread.
  idleTimeout: 10_000,
  atomics: "disabled",
  recordTiming: false,
  resourceLimits: { maxOldGenerationSizeMb: 512 },
  execArgv: [],
  env: {},
});
/** So that a mail's time begins when it has the thread. */
const inTurn = pLimit(1);

/** Throws a Refusal if the mail is at fault. `readMail` may leave its bytes empty. */
export function onThread<Name extends keyof Jobs>(
  name: Name,
  ...given: Parameters<Jobs[Name]>
): ReturnType<Jobs[Name]> {
  return inTurn(async () => {
    const signal = AbortSignal.timeout(PARSE_MS);
    // A large mail is handed over and not copied. A small buffer may share its memory with others.
    const transferList =
      name === "readMail" && given[0].length > Buffer.poolSize ? [given[0].buffer as ArrayBuffer] : [];
    const reply: Reply = await pool
      .run({ name, given }, { signal, transferList })
      .catch((error: NodeJS.ErrnoException) => {
        if (!signal.aborted && error.code !== "ERR_WORKER_OUT_OF_MEMORY") throw error;
        return { refusal: `The mail takes too much ${signal.aborted ? "time" : "memory"} to read` };
      });
    if ("refusal" in reply) throw new Refusal("invalid", reply.refusal);
    return reply.result;
  }) as ReturnType<Jobs[Name]>;
}
