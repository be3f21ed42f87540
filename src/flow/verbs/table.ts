import { call } from "./call.ts";
import { delay } from "./delay.ts";
import { fail } from "./fail.ts";
import { http } from "./http.ts";
import { join } from "./join.ts";
import { run } from "./run.ts";
import { script } from "./script.ts";
import { set } from "./set.ts";
import { split } from "./split.ts";
import type { Verb } from "./verb.ts";
import { worker } from "./worker.ts";

export const VERBS: Record<string, Verb> = { run, delay, http, worker, call, set, script, fail, split, join };
