// The reports of `baton import`, as lines for people.
import { groupBy } from "../../expressions/group-by.ts";
import { type Json, stringifyJson } from "../../expressions/json.ts";
import { type Assessed, titleOf, type Verdict } from "./assess.ts";
import type { Finding } from "./finding.ts";
import type { Difference } from "./replay/compare.ts";
import type { Transfer } from "./transfer.ts";
import type { Verification, Verified } from "./verify.ts";

const MAX_VALUE_LENGTH = 200;
/** How much of what two long values share is shown before the place where they part. */
const LEAD_LENGTH = 40;

export type DefinitionReport = Pick<Assessed, "kind" | "name" | "version" | "findings"> &
  Partial<Transfer> & { verdict: Verdict };

function tally(words: string[]): string {
  const groups = groupBy(words.toSorted(), (word) => word);
  return Array.from(groups, ([word, { length }]) => `${length} ${word}`).join(", ");
}

function describeFinding({ level, feature, task, message }: Finding): string {
  const way = level === "unsupported" && feature ? ` (--allow ${feature})` : "";
  return `  ${task ? `${task}: ` : ""}${message}${way}`;
}

export function describeDefinitions(reports: DefinitionReport[], isDryRun: boolean): string[] {
  if (reports.length === 0) return ["Conductor has no definitions."];
  const interventionOf = ({ action }: DefinitionReport): string[] =>
    action ? [isDryRun && action !== "unchanged" ? `would be ${action}` : action] : [];
  const lines = reports.flatMap((report) => [
    `${titleOf(report)}: ${[report.verdict, ...interventionOf(report)].join(", ")}`,
    ...report.findings.map(describeFinding),
    ...(report.note ? [`  ${report.note}`] : []),
    ...(report.firesTwice ? ["  It fires on BOTH servers. Pause one"] : []),
  ]);
  const hasChanged =
    !isDryRun && reports.some(({ action = "" }) => ["created", "replaced", "submitted"].includes(action));
  const totals = [tally(reports.map(({ verdict }) => verdict)), tally(reports.flatMap(interventionOf))].filter(Boolean);
  return [...lines, "", `${totals.join("; ")}.${hasChanged ? "" : " Nothing was changed."}`];
}

function describeDifference({ task, what, conductor, baton }: Difference): string {
  if (what === "tasks") {
    const sides = Object.entries({ Conductor: conductor, Baton: baton }) as [string, string[]][];
    const only = sides.filter(([, names]) => names.length > 0);
    return `  ${only.map(([side, names]) => `Only ${side} scheduled ${cut(names.join(", "), 0)}`).join(". ")}`;
  }
  const textOf = (value: Json | undefined): string => (value === undefined ? "nothing" : stringifyJson(value));
  const [theirs, ours] = [textOf(conductor), textOf(baton)];
  let shared = 0;
  while (shared < theirs.length && theirs[shared] === ours[shared]) shared++;
  const from = shared > MAX_VALUE_LENGTH - LEAD_LENGTH ? shared - LEAD_LENGTH : 0;
  return `  ${task ?? "workflow"} ${what}: Conductor ${cut(theirs, from)}, Baton ${cut(ours, from)}`;
}

function cut(text: string, from: number): string {
  const to = from + MAX_VALUE_LENGTH;
  return `${from > 0 ? "..." : ""}${text.slice(from, to)}${text.length > to ? "..." : ""}`;
}

/** Nothing for a run that is the same. */
export function describeRun(run: Verified): string[] {
  const title = [run.workflow, run.id].filter(Boolean).join(" ");
  if (run.result === "skipped") return [`${title}: not replayed. ${run.reason}`];
  return run.result === "same" ? [] : [`${title}: differs`, ...run.differences.map(describeDifference)];
}

export function describeVerification({ runs, untested }: Verification): string[] {
  const count = (result: Verified["result"]): number => runs.filter((run) => run.result === result).length;
  return [
    ...(untested.length > 0 ? [`No run was replayed of: ${untested.join(", ")}`] : []),
    `Runs: ${count("same")} same, ${count("differs")} different, ${count("skipped")} not replayed.`,
  ];
}
