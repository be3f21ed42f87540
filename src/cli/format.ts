import { describeUsage } from "../engine/usage.ts";
import { formatDuration } from "../expressions/duration.ts";
import { isObject } from "../expressions/json.ts";
import type { AttemptJson, RunJson, RunSummary } from "../service/runs/run-json.ts";
import { attemptName, describeItems, outline } from "./attempt-rows.ts";
import { jsonText, oneLine } from "./output.ts";

export const MASKED_NOTE = "*** stands for a secret.";

/** How long it took, or has taken so far. Empty if it never began. */
export function elapsed({ startedAt, endedAt }: Pick<AttemptJson, "startedAt" | "endedAt">): string {
  return startedAt ? formatDuration((endedAt ? Date.parse(endedAt) : Date.now()) - Date.parse(startedAt), "short") : "";
}

export function age(since: string | null): string {
  return elapsed({ startedAt: since, endedAt: null });
}

export function table(rows: string[][]): string {
  const cells = rows.map((row) => row.map(oneLine));
  const widths: number[] = [];
  for (const row of cells) for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, cell.length);
  const pad = (cell: string, at: number): string => (at === widths.length - 1 ? cell : cell.padEnd(widths[at] ?? 0));
  return cells.map((row) => row.map(pad).join("  ").trimEnd()).join("\n");
}

/** A table under its heading, or `none` if it would be empty. */
export function listing(heading: string[], rows: string[][], none: string): string {
  return rows.length === 0 ? none : table([heading, ...rows]);
}

export function attemptStatus({ status, handled }: AttemptJson): string {
  return handled ? `${status} (handled)` : status;
}

/** The run's status, error and output. */
export function describeResult(run: RunSummary): string {
  const { flow, status, error, output } = run;
  const line = `${oneLine(flow)} ${status} ${run.endedAt ? "in" : "for"} ${elapsed(run)}${error ? `: ${error}` : ""}`;
  const isEmpty = output === null || (isObject(output) && Object.keys(output).length === 0);
  return [line, !isEmpty && jsonText(output, 2), run.masked && MASKED_NOTE].filter(Boolean).join("\n");
}

/** For an attempt from before a migration. */
function originOf({ version, formerly }: AttemptJson, run: RunJson): string {
  const parts = [
    version !== undefined && version !== run.version && `version ${version}`,
    formerly && `as ${formerly}`,
  ];
  return parts.some(Boolean) ? `(${parts.filter(Boolean).join(", ")})` : "";
}

export function describeRun(run: RunJson): string {
  const facts = [
    ["Run", run.id],
    ["Flow", `${run.flow}, version ${run.version}, trigger ${run.trigger}`],
    ["Started", run.startedAt],
  ];
  if (run.key !== undefined) facts.push(["Key", run.key]);
  if (run.labels)
    facts.push([
      "Labels",
      Object.entries(run.labels)
        .map((pair) => pair.join("="))
        .join(", "),
    ]);
  if (run.date) facts.push(["Date", `${run.date}, due at ${run.dueAt}`]);
  if (run.rerunOf) facts.push(["Rerun of", run.rerunOf]);
  if (run.acknowledged) facts.push(["Acknowledged", `${run.acknowledged.at} by ${run.acknowledged.by}`]);
  if (run.parent) facts.push(["Called by", run.parent]);
  if (Object.keys(run.input).length > 0) facts.push(["Input", jsonText(run.input)]);
  if (run.lock) facts.push(["Lock", lockNote(run.lock)]);
  if (run.rate) facts.push(["Rate", `waits for the rate ${run.rate}`]);
  if (run.signals.length > 0) facts.push(["Signals kept", run.signals.join(", ")]);
  if (run.usage) facts.push(["Model use", describeUsage(run.usage)]);
  if (run.lateAt) facts.push(["Late since", run.lateAt]);
  const attempts = outline(run.attempts).map(({ depth, attempt }) => {
    const indent = "  ".repeat(depth);
    if (typeof attempt === "string") return [indent + attempt];
    return [
      indent + attemptName(attempt),
      attemptStatus(attempt),
      elapsed(attempt),
      [originOf(attempt, run), noteOn(attempt)].filter(Boolean).join(" "),
    ];
  });
  return [table(facts), table([["TASK", "STATUS", "TIME", "NOTE"], ...attempts]), describeResult(run)].join("\n\n");
}

/** One attempt, with its whole error and output. */
export function describeAttempt(attempt: AttemptJson): string {
  const { id, startedAt, error, output } = attempt;
  const facts = [
    ["Attempt", id],
    ["Task", attemptName(attempt)],
    ["Status", attemptStatus(attempt)],
    ["Started", startedAt ?? ""],
    ["Time", elapsed(attempt)],
    ["Note", noteOn({ ...attempt, error: null })],
    ["Files", Object.keys(attempt.files ?? {}).join(", ")],
  ];
  const parts = [table(facts.filter(([, value]) => value)), error, output !== null && jsonText(output, 2)];
  return [...parts, attempt.masked && MASKED_NOTE].filter(Boolean).join("\n\n");
}

function lockNote({ name, stage }: NonNullable<AttemptJson["lock"]>): string {
  return `${stage === "held" ? "holds" : "waits for"} the lock ${name}`;
}

const UNDO_WORDS = { going: "being undone", done: "undone", failed: "its undo failed", skipped: "undo skipped" };

/** What an attempt has or waits for, beside a queue or a time. */
export function circumstances(attempt: AttemptJson): string[] {
  const { items, lock, rate, approval, signal, lateAt, cleanup, undoes, undo, kept } = attempt;
  return [
    items && describeItems(items),
    cleanup && (undoes ? `undoes ${undoes}` : "cleanup"),
    kept && "kept its earlier result",
    undo && UNDO_WORDS[undo],
    lock && lockNote(lock),
    rate && `waits for the rate ${rate}`,
    approval && `asks: ${approval.prompt}`,
    signal && `waits for the signal ${signal}`,
    lateAt && "late",
  ].flatMap((note) => note || []);
}

function noteOn(attempt: AttemptJson): string {
  const { retries, dueAt, queue, worker, child, resolved, error } = attempt;
  const notes = [
    ...circumstances(attempt),
    resolved && resolved.as !== "failed" && `${resolved.as} by ${resolved.by}: ${resolved.reason}`,
    retries > 0 && `try ${retries + 1}`,
    dueAt && `until ${dueAt}`,
    queue && `queue ${queue}`,
    worker && `worker ${worker}`,
    attempt.agent && `agent ${attempt.agent}`,
    child && `run ${child}`,
    attempt.usage && describeUsage(attempt.usage),
    error,
  ];
  return notes.filter(Boolean).join(attempt.items ? "; " : ", ");
}
