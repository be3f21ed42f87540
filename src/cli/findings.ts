import { checkPaths, type Finding } from "../flow/check/check-paths.ts";
import { type CheckedFlow, InvalidFlow } from "../flow/compile/checked.ts";
import { formatProblems } from "../flow/read/problem.ts";
import { printNote } from "./output.ts";

/** Tries a flow's paths. Errors are thrown, and warnings are printed and returned. */
export function tryPaths({ flow, source }: CheckedFlow): Finding[] {
  const findings = checkPaths(flow.graph);
  const text = formatProblems(
    findings.map((each) => ({ ...each, message: `${each.severity}: ${each.message}` })),
    source,
  );
  if (findings.some(({ severity }) => severity === "error")) throw new InvalidFlow(text, findings);
  if (findings.length > 0) printNote(`${text}\n`);
  return findings;
}
