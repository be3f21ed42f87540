import { approval } from "./approval.ts";
import { call } from "./call.ts";
import { copy } from "./copy.ts";
import { delay } from "./delay.ts";
import { each } from "./each.ts";
import { fail } from "./fail.ts";
import { group } from "./group.ts";
import { http } from "./http.ts";
import { join } from "./join.ts";
import { llm } from "./llm.ts";
import { mail } from "./mail.ts";
import { mcp } from "./mcp.ts";
import { publish } from "./publish.ts";
import { run } from "./run.ts";
import { script } from "./script.ts";
import { set } from "./set.ts";
import { signal } from "./signal.ts";
import { split } from "./split.ts";
import { sql } from "./sql.ts";
import type { Verb } from "./verb.ts";
import { worker } from "./worker.ts";

export const VERBS: Record<string, Verb> = {
  run,
  delay,
  http,
  worker,
  call,
  set,
  script,
  fail,
  approval,
  signal,
  sql,
  mail,
  publish,
  llm,
  copy,
  mcp,
  split,
  join,
  each,
  group,
};
