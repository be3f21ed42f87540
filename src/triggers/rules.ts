// What a flow may write beside any kind of trigger that an event fires.
import { formatDuration, parseDurationMs } from "../expressions/duration.ts";
import { about, aloneOrInMap, type Keys, settings, TEXT, TIME_LIMIT } from "../expressions/shapes.ts";
import type { Setting } from "./kind.ts";

const DEFAULT_KEEP_MS = 3_600_000;

/** Expressions are here as they were written, for people to read. The trigger's dialect evaluates them. */
export interface Rules {
  if?: string;
  debounce?: { waitMs: number; maxWaitMs?: number };
  signal?: { name: string; key: string; keepMs: number };
}

/** Each is the path of an expression in the trigger. */
export const EXPRESSIONS = ["if", "workflow.match", "debounce.key", "signal.name", "signal.key"] as const;
export type RuleExpression = (typeof EXPRESSIONS)[number];

export const RULE_SHAPES: Keys = {
  if: about("JavaScript over trigger. An event for which it is false is skipped.", TEXT),
  debounce: about(
    "Fires once, with the last event, when events have paused.",
    aloneOrInMap(
      "a duration",
      TIME_LIMIT,
      { wait: "How long the pause must be." },
      {
        key: about("Events with different keys are debounced apart. Default: one key for all.", TEXT),
        max_wait: about("Fires this long after the first event, even without a pause.", TIME_LIMIT),
      },
    ),
  ),
  signal: about(
    "Sends the event as a signal to a going run of this flow, and starts nothing.",
    settings(
      { name: about("The signal's name.", TEXT), key: about("The key of the run.", TEXT) },
      { keep: about("How long an event waits for a run with that key to start. Default: 1h.", TIME_LIMIT) },
    ),
  ),
};

export function readRules(trigger: Setting): Rules | undefined {
  const [condition, debounce, signal] = ["if", "debounce", "signal"].map((key) => trigger.get(key));
  if (!condition && !debounce && !signal) return undefined;
  const ms = (setting: Setting | undefined): number | undefined => parseDurationMs(setting?.text);
  return {
    if: condition?.text.trim(),
    debounce: debounce && { waitMs: ms(debounce.main("wait")) ?? 0, maxWaitMs: ms(debounce.get("max_wait")) },
    signal: signal && {
      name: signal.get("name")?.text ?? "",
      key: signal.get("key")?.text ?? "",
      keepMs: ms(signal.get("keep")) ?? DEFAULT_KEEP_MS,
    },
  };
}

/** Each follows what the trigger's kind fires on. */
export function describeRules({ if: condition, debounce, signal }: Rules = {}): string[] {
  return [
    condition && `if ${condition}`,
    debounce && `after a pause of ${formatDuration(debounce.waitMs)}`,
    signal && `as the signal ${signal.name}`,
  ].flatMap((words) => words || []);
}
