import { createRequire } from "node:module";
import type { Piscina } from "piscina";
import { Refusal } from "../../runtime/refusal.ts";
import type { Reply } from "./flow-thread.ts";
import type { Jobs } from "./jobs.ts";

/** A large flow leaves hundreds of megabytes behind, which go with the thread. */
const IDLE_MS = 10_000;

const pools: Partial<Record<"loads" | "checks", Promise<Piscina>>> = {};

async function open(): Promise<Piscina> {
  const { Piscina } = await import("piscina");
  return new Piscina({
    filename: createRequire(import.meta.url).resolve("#flow-thread"),
    minThreads: 0,
    maxThreads: 1,
    idleTimeout: IDLE_MS,
    atomics: "disabled",
    stricterFIFO: true,
    recordTiming: false,
    // As on the main thread, so that no expression is accepted here which nests too deeply to compile there.
    resourceLimits: { stackSizeMb: 1 },
    execArgv: [],
    env: {},
  });
}

/** Stored flows have a thread of their own, so that no run waits for other people's drafts. */
export async function onThread<Name extends keyof Jobs>(
  name: Name,
  ...given: Parameters<Jobs[Name]>
): Promise<Awaited<ReturnType<Jobs[Name]>>> {
  const purpose = name === "packSavedFlow" ? "loads" : "checks";
  pools[purpose] ??= open();
  const reply: Reply<Awaited<ReturnType<Jobs[Name]>>> = await (await pools[purpose]).run({ name, given });
  if ("refusal" in reply) throw new Refusal("invalid", reply.refusal);
  return reply.result;
}
