import type { ReactElement } from "react";
import { Link } from "wouter";
import { stringifyJson } from "../../../src/expressions/json.ts";
import type { RunSummary } from "../../../src/service/runs/run-json.ts";
import { RunLink, runHref, shortId } from "../../ui/run-link.tsx";
import { Badge, Status } from "../../ui/status.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { Took, When } from "../../ui/time.tsx";
import "./run-table.css";

const MAX_GIST_LENGTH = 300;

function Gist({ run: { status, error, input } }: { run: RunSummary }): ReactElement {
  const pairs = (): string[] =>
    Object.entries(input)
      .slice(0, 20)
      .map(([name, value]) => `${name}=${typeof value === "string" ? value : stringifyJson(value)}`);
  const text = (error ?? pairs().join("  ")).slice(0, MAX_GIST_LENGTH);
  return (
    <div className={status === "failed" ? "clip run-error" : "clip muted"} title={text}>
      {text}
    </div>
  );
}

function Standing({ run: { status, lateAt, endedAt, lock, rate, acknowledged } }: { run: RunSummary }): ReactElement {
  return (
    <>
      <Status status={status} /> {lateAt && !endedAt && <Badge tone="warn">late</Badge>}{" "}
      {lock?.stage === "wanted" && <Badge tone="warn">waits for a lock</Badge>}
      {acknowledged && <Badge>acknowledged</Badge>}
      {rate !== undefined && <Badge tone="warn">waits for a rate</Badge>}
    </>
  );
}

const DATE: Column<RunSummary> = { head: "Date", className: "run-date extra", cell: ({ date }) => date };

interface RunTableProps {
  runs: RunSummary[];
  /** The flow is then left out, and the version shown. */
  isOfOneFlow?: boolean;
  first?: Column<RunSummary>;
}

export function RunTable({ runs, isOfOneFlow, first }: RunTableProps): ReactElement {
  const columns: Column<RunSummary>[] = [
    ...(first ? [first] : []),
    {
      head: "Run",
      className: "run-name",
      cell: ({ id, flow, key }) =>
        isOfOneFlow && key === undefined ? (
          <RunLink id={id} />
        ) : (
          <Link href={runHref(id)} title={`${flow} ${id}`}>
            <span className="clip">{[isOfOneFlow ? [] : flow, key ?? []].flat().join("/")}</span>{" "}
            <span className="mono muted">{shortId(id)}</span>
          </Link>
        ),
    },
    { head: "Status", cell: (run) => <Standing run={run} /> },
    { head: "Error or input", className: "run-gist extra", cell: (run) => <Gist run={run} /> },
    ...(isOfOneFlow ? [{ head: "Version", className: "end extra", cell: ({ version }: RunSummary) => version }] : []),
    { head: "Trigger", className: "extra", cell: ({ trigger }) => trigger },
    ...(runs.some(({ date }) => date) ? [DATE] : []),
    { head: "Started", className: "end", cell: ({ startedAt }) => <When at={startedAt} /> },
    { head: "Took", className: "end extra", cell: (run) => <Took startedAt={run.startedAt} endedAt={run.endedAt} /> },
  ];
  return <Table label="Runs" rows={runs} keyOf={({ id }) => id} columns={columns} />;
}
