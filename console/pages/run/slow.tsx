import type { ReactElement } from "react";
import { Link } from "wouter";
import { formatDuration } from "../../../src/expressions/duration.ts";
import { describeSpent } from "../../../src/service/runs/slow/kinds.ts";
import type { Slow, SlowLink } from "../../../src/service/runs/slow/slow.ts";
import { attemptHref } from "../../ui/run-link.tsx";
import { Table } from "../../ui/table.tsx";

function short(durationMs: number): string {
  return formatDuration(durationMs, "short");
}

function nameOf({ run, flow, task, item, retries }: SlowLink, id: string): string {
  const notes = [item !== null && `item ${item}`, retries > 0 && `try ${retries + 1}`];
  return [`${run === id ? "" : `${flow}: `}${task ?? "The run"}`, ...notes].filter(Boolean).join(", ");
}

/** The chain of attempts that decided the run's length, as one bar and as a table. */
export function SlowChain({ slow }: { slow: Slow }): ReactElement {
  const { id, summary, startedAt, durationMs, chain, leftOut } = slow;
  const share = (ms: number): string => `${(100 * ms) / Math.max(1, durationMs)}%`;
  const pieces = chain.flatMap((link) => {
    let atMs = Date.parse(link.since) - Date.parse(startedAt);
    return link.parts.map((part) => {
      const style = { left: share(atMs), width: share(part.durationMs) };
      const title = `${nameOf(link, id)}: ${short(part.durationMs)} ${describeSpent(part)}`;
      atMs += part.durationMs;
      return (
        <span key={atMs} className={part.kind === "work" ? "ran" : "waited"} style={style} title={title}>
          <span>{link.task}</span>
        </span>
      );
    });
  });
  const waitsOf = ({ parts }: SlowLink): string =>
    parts
      .flatMap((part) => (part.kind === "work" ? [] : `${short(part.durationMs)} ${describeSpent(part)}`))
      .join(", ");
  return (
    <section className="slow" aria-label="What decided its length">
      <p>{summary}</p>
      <div className="track busy" aria-hidden="true">
        {pieces}
      </div>
      <details>
        <summary>The chain that decided its length. A line marks its attempts in the list below</summary>
        <Table
          label="The chain"
          rows={chain}
          keyOf={({ run, attempt, since }) => `${attempt ?? run} ${since}`}
          columns={[
            {
              head: "Task",
              cell: (link) =>
                link.attempt ? <Link href={attemptHref(link.attempt)}>{nameOf(link, id)}</Link> : nameOf(link, id),
            },
            { head: "Waited", className: "wide", cell: waitsOf },
            { head: "Worked", className: "end", cell: ({ workingMs }) => short(workingMs) },
            { head: "Usually waits", className: "end extra", cell: ({ usual }) => usual && short(usual.waitingMs) },
            { head: "Usually works", className: "end extra", cell: ({ usual }) => usual && short(usual.workingMs) },
          ]}
        />
        {leftOut.links > 0 && (
          <p className="muted">
            Another {leftOut.links.toLocaleString("en")} shorter ones took {short(leftOut.durationMs)} together.
          </p>
        )}
      </details>
    </section>
  );
}
