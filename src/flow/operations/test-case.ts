import * as z from "zod";
import { versionOf } from "../../engine/migration.ts";
import { type Attempt, hasEnded } from "../../engine/run.ts";
import { Run } from "../../engine/state.ts";
import { isObject, type Json } from "../../expressions/json.ts";
import { MASKED as HIDDEN, maskOf } from "../../expressions/mask.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { Unopened } from "../../runtime/sealing/masks.ts";
import { maskedIfAny, type Shown, shown } from "../../runtime/sealing/shown.ts";
import { ONE_RUN, readExistingRun, runOperation } from "../../service/runs/find.ts";
import { MASKED } from "../../service/shapes.ts";
import { readSavedFlow } from "../compile/checked.ts";
import { isFlowGraph } from "../model.ts";
import { firedOf } from "../values/fired.ts";
import { isApproval } from "../verbs/approval.ts";

const TEST = z.object({ text: z.string().describe("A test file, in YAML"), masked: MASKED });

function outlined(attempt: Attempt, words: Set<string>): Shown<Attempt> {
  const { output } = attempt;
  // Who answered, and how, is in the run's history.
  const answer = isApproval(attempt) && isObject(output) && { ...output, fields: outline(output.fields ?? {}, words) };
  // A model's masked text tells its mock that the value is only an outline, which cannot fit the schema.
  const kept = attempt.job?.executor === "llm" ? new Set([...words, "text"]) : words;
  return { ...attempt, output: answer || outline(output, kept), masked: true };
}

/** Of a secret output, only the keys that the flow itself names, so that its expressions find them. */
function outline(value: Json, words: Set<string>): Json {
  if (Array.isArray(value)) return value.map((item) => outline(item, words));
  if (!isObject(value)) return value === null ? null : HIDDEN;
  const named = Object.entries(value).filter(([key]) => wordsIn(key).every((word) => words.has(word)));
  return Object.fromEntries(named.map(([key, item]) => [key, outline(item, words)]));
}

/** A migrated run is repeated by its present version, and so without the tasks that are gone and the failures that were repaired. */
function inPresentVersion(run: Run): Attempt[] {
  const kept = new Map<number, Attempt>();
  for (const attempt of run.allAttempts()) {
    const { seq, token, exit, replaced } = attempt;
    const isRepaired = exit === "retried" && versionOf(run.head, attempt) !== run.head.flowVersion;
    if (!replaced && !isRepaired && [token.parent, token.split].every((outer) => !outer || kept.has(outer)))
      kept.set(seq, attempt);
  }
  return [...kept.values()];
}

function wordsIn(text: string): string[] {
  return text.split(/[^\p{L}\p{N}_]+/u);
}

export const getTestCase = runOperation(
  {
    needs: "read",
    summary: "Gives a test case that repeats an ended run",
    request: ONE_RUN,
    answer: TEST,
    inReader: "tests",
  },
  async (parts, _caller, { id }) => {
    const { store, definitions, limits } = parts;
    const { head, attempts } = await readExistingRun(parts, id, ({ run, graph }) => {
      if (!isFlowGraph(graph)) throw new Refusal("invalid", "Only the run of a flow can become a test.");
      if (!hasEnded(run.head.status))
        throw new Refusal("conflict", "The run has not ended, so there is nothing to expect yet.");
      if (run.head.unopened) throw new Unopened();
      const fired = firedOf(run.head);
      const extra = { fired: { ...fired, ...(fired.facts && { facts: maskOf(run.head.masks).json(fired.facts) }) } };
      return {
        // What the trigger gave is users' data too.
        head: shown(run.head, { ...run.head, extra }),
        attempts: inPresentVersion(run).map((attempt) => shown(run.head, attempt)),
      };
    });
    const [run, checked] = [new Run(head), readSavedFlow(await definitions.text(head.definition), limits)];
    const words = new Set(wordsIn(checked.source));
    const shownAttempts = attempts.map((attempt) => (attempt.isSecret ? outlined(attempt, words) : attempt));
    run.apply({ head: undefined, attempts: shownAttempts });
    const { testFromRun } = await import("../testing/from-run.ts");
    const text = await testFromRun(run, await store.readJournal(id), checked, limits);
    const test = { ...maskedIfAny([head, ...shownAttempts]), ...shown(head, { text }) };
    return test.masked ? { ...test, text: `# *** stands for a secret.\n${test.text}` } : test;
  },
);
