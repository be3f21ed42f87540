// Scripts and queries really run in a replay.

import type { Outcome } from "../../../engine/run.ts";
import { stringifyJson } from "../../../expressions/json.ts";
import { javaText } from "../../paths/java-text.ts";
import { asMap } from "../../rows/rows.ts";
import type { WorkflowTask } from "../../schemas/definitions.ts";
import type { RecordedRow } from "./recording.ts";
import { type Mismatch, mismatches } from "./values.ts";

const CLOCK_OR_CHANCE = /\bMath\s*\.\s*random\b|\bDate\s*\.\s*now\b|\bDate\s*\(\s*\)|\bnew\s+Date\b(?!\s*\()/;
const JQ_CLOCK = /(?<![\w.$"])now\b(?!\s*:)/;

/** Whether a SWITCH, DECISION or loop may choose otherwise each time that it is asked. */
export function choosesByChance({ expression, caseExpression, loopCondition }: WorkflowTask): boolean {
  return CLOCK_OR_CHANCE.test([expression, caseExpression, loopCondition].join("\n"));
}

/** A recording has a secret's name, and not its value. */
function readsSecret({ inputData }: RecordedRow): boolean {
  return stringifyJson(inputData).includes("${workflow.secrets.");
}

function readsClockOrChance({ inputData: { expression, scriptExpression, queryExpression } }: RecordedRow): boolean {
  return (
    CLOCK_OR_CHANCE.test([expression, scriptExpression].map(javaText).join("\n")) ||
    JQ_CLOCK.test(javaText(queryExpression))
  );
}

/**
 * Holds a script's outcome against its row. Where they differ the run goes on with the recorded one, so that each
 * difference is told once, where it starts.
 */
export function checkScript(row: RecordedRow, own: Outcome): { outcome: Outcome; found: Mismatch[] } {
  const { status, outputData: output, reasonForIncompletion: error } = row;
  if (status === "CANCELED") return { outcome: own, found: [] };
  const recorded: Outcome =
    status === "COMPLETED"
      ? { status: "succeeded", output }
      : { status: "failed", output, error, final: status !== "FAILED" };
  // The clock excuses another result, but not a script that fails only here.
  if (readsSecret(row) || (readsClockOrChance(row) && own.status === "succeeded"))
    return { outcome: recorded, found: [] };
  if (own.status !== recorded.status) {
    const show = (outcome: Outcome): Mismatch["baton"] =>
      outcome.status === "succeeded" ? asMap(outcome.output) : { error: outcome.error ?? null };
    return { outcome: recorded, found: [{ what: "output", conductor: show(recorded), baton: show(own) }] };
  }
  // No two interpreters word an error alike.
  if (own.status === "failed") return { outcome: { ...own, output, error }, found: [] };
  const found = [...mismatches("output", output, own.output)];
  return { outcome: found.length > 0 ? recorded : own, found };
}
