import { type StructuredPatchHunk, structuredPatch } from "diff";
import { type ReactElement, useMemo, useState } from "react";
import { counted } from "./counted.ts";
import "./diff.css";

const MAX_COMPARE_MS = 500;
const CONTEXT_LINES = 3;
const LINES_AT_ONCE = 1000;
const KINDS = { "+": "added", "-": "removed", " ": "same" } as const;

interface Line {
  kind: "added" | "removed" | "same" | "gap";
  text: string;
  before?: number;
  after?: number;
}

/** All between the lines that both begin and end with, as removed and then added. */
function roughHunk(before: string, after: string): StructuredPatchHunk {
  const [old, next] = [before.split("\n"), after.split("\n")];
  const shortest = Math.min(old.length, next.length);
  let [head, tail] = [0, 0];
  while (head < shortest && old[head] === next[head]) head++;
  while (head + tail < shortest && old.at(-1 - tail) === next.at(-1 - tail)) tail++;
  const middle = (lines: string[], sign: string): string[] =>
    lines.slice(head, lines.length - tail).map((line) => sign + line);
  const [removed, added] = [middle(old, "-"), middle(next, "+")];
  const counts = { oldLines: removed.length, newLines: added.length };
  return { oldStart: head + 1, newStart: head + 1, ...counts, lines: removed.concat(added) };
}

function compare(before: string, after: string): { lines: Line[]; isRough: boolean } {
  const patch = structuredPatch("", "", before, after, "", "", { context: CONTEXT_LINES, timeout: MAX_COMPARE_MS });
  const lines: Line[] = [];
  let unseenFrom = 1;
  for (const hunk of patch?.hunks ?? [roughHunk(before, after)]) {
    let [old, next] = [hunk.oldStart, hunk.newStart];
    const skipped = old - unseenFrom;
    if (skipped > 0) lines.push({ kind: "gap", text: counted(skipped, "unchanged line") });
    for (const line of hunk.lines) {
      // The one other sign, a backslash, notes that a text has no last line end.
      const kind = KINDS[line[0] as keyof typeof KINDS] ?? "gap";
      lines.push({
        kind,
        text: line.slice(1),
        before: kind === "same" || kind === "removed" ? old++ : undefined,
        after: kind === "same" || kind === "added" ? next++ : undefined,
      });
    }
    unseenFrom = old;
  }
  return { lines, isRough: !patch };
}

export function Diff({ before, after }: { before: string; after: string }): ReactElement {
  const { lines, isRough } = useMemo(() => compare(before, after), [before, after]);
  const [shown, setShown] = useState(LINES_AT_ONCE);
  if (lines.length === 0) return <p className="muted">The two texts are the same.</p>;
  const count = (wanted: Line["kind"]): string =>
    lines.filter(({ kind }) => kind === wanted).length.toLocaleString("en");
  return (
    <div className="diff">
      <p className="diff-sum">
        {count("added")} added, {count("removed")} removed
        {isRough && ". They differ too much to match line by line, so some of these lines may be unchanged."}
      </p>
      {[...lines.slice(0, shown).entries()].map(([at, line]) => (
        <DiffLine key={at} {...line} />
      ))}
      {lines.length > shown && (
        <button type="button" className="small" onClick={() => setShown(shown + LINES_AT_ONCE)}>
          Show more of the other {(lines.length - shown).toLocaleString("en")} lines
        </button>
      )}
    </div>
  );
}

function DiffLine({ kind, text, before, after }: Line): ReactElement {
  if (kind === "gap") return <div className="diff-gap">{text}</div>;
  const Text = ({ added: "ins", removed: "del", same: "span" } as const)[kind];
  return (
    <div className={`diff-line ${kind}`}>
      <span aria-hidden>{before}</span>
      <span aria-hidden>{after}</span>
      <span>{{ added: "+", removed: "−", same: "" }[kind]}</span>
      <Text>{text}</Text>
    </div>
  );
}
