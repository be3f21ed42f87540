import { parentPort, workerData } from "node:worker_threads";
import { type Json, parseJson, stringifyJson } from "../expressions/json.ts";
import { CHECKS, type CheckJob, type CheckReply } from "./check.ts";
import type { TaskDef } from "./schemas/definitions.ts";
import { Invalid } from "./schemas/invalid.ts";

const { kind, items, limits, guarded, taskDefs }: CheckJob = workerData;
const known = new Map([...taskDefs].map(([name, text]) => [name, parseJson(text) as TaskDef]));
const lacked = new Set<string>();

function taskDef(name: string): TaskDef | undefined {
  if (!known.has(name)) lacked.add(name);
  return known.get(name);
}

function run(): CheckReply {
  const checked: unknown[] = [];
  let violations: Invalid["violations"] | undefined;
  for (const item of parseJson(items) as Json[]) {
    try {
      checked.push(CHECKS[kind](item, { limits, guarded, taskDef }));
    } catch (error) {
      if (!(error instanceof Invalid)) throw error;
      violations ??= error.violations;
      // The rest may lack task definitions too, and one more try should do for all.
      if (lacked.size === 0) break;
    }
  }
  return { ...(violations ? { violations } : { checked: stringifyJson(checked) }), lacked: [...lacked] };
}

parentPort?.postMessage(run());
