import * as z from "zod";
import { hasEnded } from "../../engine/run.ts";
import { Run } from "../../engine/state.ts";
import { maskOf } from "../../expressions/mask.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { Unopened } from "../../runtime/sealing/masks.ts";
import { maskedIfAny, shown } from "../../runtime/sealing/shown.ts";
import { ONE_RUN, readExistingRun, runOperation } from "../../service/runs/find.ts";
import { MASKED } from "../../service/shapes.ts";
import { readSavedFlow } from "../compile/checked.ts";
import { isFlowGraph } from "../model.ts";
import { firedOf } from "../values/fired.ts";

const TEST = z.object({ text: z.string().describe("A test file, in YAML"), masked: MASKED });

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
        attempts: run.allAttempts().map((attempt) => shown(run.head, attempt)),
      };
    });
    const run = new Run(head);
    run.apply({ head: undefined, attempts });
    const checked = readSavedFlow(await definitions.text(run.head.definition), limits);
    const { testFromRun } = await import("../testing/from-run.ts");
    const text = await testFromRun(run, await store.readJournal(id), checked, limits);
    const test = { ...maskedIfAny([head, ...attempts]), ...shown(head, { text }) };
    return test.masked ? { ...test, text: `# *** stands for a secret.\n${test.text}` } : test;
  },
);
