import * as z from "zod";
import { type Principal, reaches } from "../../access/principal.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { operation } from "../../service/operation.ts";
import { checkInBackground } from "../background/check.ts";
import { InvalidFlow } from "../compile/checked.ts";
import type { Flow } from "../compile/load.ts";
import { type FlowNeeds, storedText } from "../dialect.ts";
import { formatProblems } from "../read/problem.ts";
import { Source } from "../read/source.ts";
import { readCases, readTestFile } from "../testing/cases.ts";
import { playSuites, type TestReport } from "../testing/report.ts";
import { TaskTable } from "../testing/task-table.ts";
import { DRAFT, sourceOf } from "./drafts.ts";

export const testDraft = operation(
  {
    needs: "define",
    summary: "Plays the cases of a test file through a flow's text, with mocks, and stores nothing",
    request: DRAFT.extend({ tests: z.string().describe("The text of a test file") }),
    answer: z.custom<TestReport>().meta({ type: "object" }),
    inReader: "tests",
  },
  async (needs: FlowNeeds, caller, request) => {
    const { flows, limits } = needs;
    const checked = await checkInBackground(await sourceOf(needs, caller, request), limits);
    const flow = await flows.loadToPlay(storedText(checked));
    const find = async (name: string) => (name === flow.name ? flow : savedFlow(needs, caller, name));
    // A call that is mocked needs no saved flow.
    const [names, called] = [new Set(flow.calls), [] as Flow[]];
    for (const name of names) {
      const found = await find(name);
      if (found) called.push(found);
      for (const next of found?.calls ?? []) names.add(next);
    }
    const [file, tasks] = [`${flow.name}.test.yaml`, new TaskTable(flow, called)];
    const source = new Source(file, request.tests);
    const root = readTestFile(source, limits);
    const tests = root ? readCases(root, flow, tasks, limits) : [];
    if (source.problems.length > 0)
      throw new InvalidFlow(formatProblems(source.problems, source.text), source.problems);
    const findCalled = async (name: string): Promise<Flow> => {
      const found = await find(name);
      if (found) return found;
      throw new Refusal(
        "missing",
        `There is no flow "${name}" that ${caller.name} may read. A test can mock its call.`,
      );
    };
    return playSuites([{ flow, flowFile: `${flow.name}.yaml`, file, tasks, tests, findCalled }], limits);
  },
);

async function savedFlow(needs: FlowNeeds, caller: Principal, name: string): Promise<Flow | undefined> {
  const saved = reaches(caller, "flows", name) ? needs.flows.current(name) : undefined;
  return saved && needs.flows.loadToPlay(await needs.definitions.text(saved.definition));
}
