import { executorKind } from "../../engine/kinds/queued.ts";
import { about, STRING } from "../../expressions/shapes.ts";
import type { Verb } from "./verb.ts";

export const script: Verb = {
  takesSecrets: true,
  shape: () => about("The body of a JavaScript function, run in the sandbox. What it returns is the output.", STRING),
  compile: (setting, { values }) => ({ kind: executorKind("script", values.script(setting)) }),
};

export function readsClockOrChance(code: string): boolean {
  return /\b(Date|random)\b/.test(code);
}
