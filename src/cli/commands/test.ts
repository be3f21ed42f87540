import type { TestCase } from "../../flow/testing/cases.ts";
import { Coverage, type EdgeCoverage } from "../../flow/testing/coverage.ts";
import { compare } from "../../flow/testing/expectation.ts";
import { play, type Stage } from "../../flow/testing/play.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { scriptExecutor } from "../../tasks/script/script.ts";
import { EXIT } from "../exit.ts";
import { loadSuites } from "../local/suites.ts";
import { oneLine, print, printJson } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

interface CaseResult {
  file: string;
  line: number;
  name: string;
  passed: boolean;
  differences: string[];
}

export async function test(paths: string[], { limit: limits, json }: OptionsOf<"test">): Promise<number> {
  const suites = await loadSuites(paths, limits);
  const scripts = scriptExecutor({ limits });
  const coverages = new Map<string, Coverage>();
  const cases: CaseResult[] = [];
  try {
    for (const { file, flow, flowFile, findCalled, tests } of suites) {
      const coverage = coverages.get(flowFile) ?? new Coverage(flow.graph);
      coverages.set(flowFile, coverage);
      if (!json) print(oneLine(file));
      for (const each of tests) {
        coverage.beginCase();
        const result = await tryCase(each, { flow, limits, scripts, findCalled, onStep: coverage.note.bind(coverage) });
        cases.push(result);
        if (!json) print(describeCase(result));
      }
    }
  } finally {
    await scripts.close?.();
  }

  const failed = cases.filter(({ passed }) => !passed).length;
  const coverage = Array.from(coverages, ([file, each]) => ({ file, ...each.report() }));
  if (json) printJson({ passed: cases.length - failed, failed, cases, coverage });
  else print(["", ...coverage.map(describeCoverage), `${cases.length - failed} passed, ${failed} failed`].join("\n"));
  return failed > 0 ? EXIT.failed : EXIT.succeeded;
}

async function tryCase(each: TestCase, stage: Stage): Promise<CaseResult> {
  const { source, offset } = each.field;
  const differences = await play(each, stage).then(
    (run) => compare(each.expect, run).map(({ message }) => message),
    (error: unknown) => {
      if (error instanceof Refusal) return [error.message];
      throw error;
    },
  );
  const { file, line } = source.locate(offset);
  return { file, line, name: each.name, passed: differences.length === 0, differences };
}

function describeCase({ file, line, name, passed, differences }: CaseResult): string {
  if (passed) return `  ok    ${oneLine(name)}`;
  return [`  FAIL  ${oneLine(name)} (${oneLine(file)}:${line})`, ...differences]
    .join("\n")
    .replaceAll("\n", "\n        ");
}

function describeCoverage({ file, edges, taken, neverTaken }: EdgeCoverage & { file: string }): string {
  const lines = neverTaken.map(({ from, to, on, if: condition, line }) =>
    oneLine(
      `  line ${line}: ${from} -> ${to}${on === "succeeded" ? "" : ` on ${on}`}${condition ? ` if ${condition}` : ""}`,
    ),
  );
  return [
    `${oneLine(file)}: ${taken} of ${edges} edges taken${lines.length > 0 ? ". Never taken:" : ""}`,
    ...lines,
  ].join("\n");
}
