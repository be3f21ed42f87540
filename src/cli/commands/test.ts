import type { EdgeCoverage } from "../../flow/testing/coverage.ts";
import { type CaseResult, playSuites } from "../../flow/testing/report.ts";
import { loadSuites } from "../../flow/testing/suites.ts";
import { EXIT } from "../exit.ts";
import { oneLine, print, printJson, printNote } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

export async function test(paths: string[], { limit: limits, json }: OptionsOf<"test">): Promise<number> {
  let lastFile: string | undefined;
  const report = await playSuites(await loadSuites(paths, limits, printNote), limits, (result) => {
    if (json) return;
    if (result.file !== lastFile) print(oneLine(result.file));
    lastFile = result.file;
    print(describeCase(result));
  });
  const { passed, failed, coverage } = report;
  if (json) printJson(report);
  else print(["", ...coverage.map(describeCoverage), `${passed} passed, ${failed} failed`].join("\n"));
  return failed > 0 ? EXIT.failed : EXIT.succeeded;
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
