import type { Limits } from "../../expressions/limits.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { scriptExecutor } from "../../tasks/script/script.ts";
import type { TestCase } from "./cases.ts";
import { Coverage, type EdgeCoverage } from "./coverage.ts";
import { compare, compareSkip } from "./expectation.ts";
import { compareInputs } from "./inputs.ts";
import { play, type Stage } from "./play.ts";
import type { Suite } from "./suites.ts";

export interface CaseResult {
  file: string;
  line: number;
  name: string;
  passed: boolean;
  differences: string[];
}

export interface TestReport {
  passed: number;
  failed: number;
  cases: CaseResult[];
  coverage: (EdgeCoverage & { file: string })[];
}

/** `onResult` is told of each case as it ends. */
export async function playSuites(
  suites: Suite[],
  limits: Limits,
  onResult?: (result: CaseResult) => void,
): Promise<TestReport> {
  const scripts = scriptExecutor({ limits });
  const coverages = new Map<string, Coverage>();
  const cases: CaseResult[] = [];
  try {
    for (const { flow, flowFile, findCalled, tests } of suites) {
      const coverage = coverages.get(flowFile) ?? new Coverage(flow.graph);
      coverages.set(flowFile, coverage);
      for (const each of tests) {
        coverage.beginCase();
        const result = await tryCase(each, { flow, limits, scripts, findCalled }, coverage);
        cases.push(result);
        onResult?.(result);
      }
    }
  } finally {
    await scripts.close?.();
  }
  const failed = cases.filter(({ passed }) => !passed).length;
  const coverage = Array.from(coverages, ([file, each]) => ({ file, ...each.report() }));
  return { passed: cases.length - failed, failed, cases, coverage };
}

async function tryCase(each: TestCase, stage: Stage, coverage: Coverage): Promise<CaseResult> {
  const { file, line } = each.field.source.locate(each.field.offset);
  const differences = each.skippedBy
    ? compareSkip(each.expect, each.skippedBy)
    : await compareRun(each, stage, coverage);
  return { file, line, name: each.name, passed: differences.length === 0, differences };
}

function compareRun(each: TestCase, stage: Stage, coverage: Coverage): Promise<string[]> {
  const runs = new Map<string, RunSnapshot>();
  const onStep: Stage["onStep"] = (live, step) => {
    coverage.note(live, step);
    runs.set(live.run.head.id, live);
  };
  return play(each, { ...stage, onStep }).then(
    (run) => [
      ...compare(each.expect, run).map(({ message }) => message),
      ...compareInputs(each.expectedInputs, [...runs.values()]),
    ],
    (error: unknown) => {
      if (error instanceof Refusal) return [error.message];
      throw error;
    },
  );
}
