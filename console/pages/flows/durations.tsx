import { type ReactElement, useState } from "react";
import { Link } from "wouter";
import { formatDuration } from "../../../src/expressions/duration.ts";
import type { DefinitionJson } from "../../../src/flow/operations/flows.ts";
import type { RunDuration } from "../../../src/service/runs/durations.ts";
import { median } from "../../../src/service/runs/slow/median.ts";
import { withQuery } from "../../api/client.ts";
import { useGet } from "../../api/queries.ts";
import { counted } from "../../ui/counted.ts";
import { Card } from "../../ui/page.tsx";
import { RunLink, runHref } from "../../ui/run-link.tsx";
import { Status } from "../../ui/status.tsx";
import { Table } from "../../ui/table.tsx";
import { exactTime } from "../../ui/time.tsx";
import "../overview/activity-chart.css";

const HEIGHT = 140;
const REFRESH_MS = 10_000;
const LIMITS = [100, 1000];
/** Each has a shape of its own as well as a colour. Later ones are drawn on top, so that one failure shows among many. */
const MARKS = {
  succeeded: "M-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
  open: "M0-4.5l4.5 8h-9z",
  canceled: "M-3.5-3.5h7v7h-7z",
  failed: "M-5-3l2-2 3 3 3-3 2 2-3 3 3 3-2 2-3-3-3 3-2-2 3-3z",
};

function short(durationMs: number): string {
  return formatDuration(durationMs, "short");
}

function markOf({ status }: RunDuration): string {
  return status in MARKS ? status : "open";
}

export function Durations({ flow: { name, dialect } }: { flow: DefinitionJson }): ReactElement | undefined {
  const [limit, setLimit] = useState(LIMITS[0]);
  const { data: runs } = useGet<RunDuration[]>(
    withQuery("/v1/runs/durations", { flow: name, dialect, limit }),
    REFRESH_MS,
  );
  if (runs?.length === 0) return undefined;
  const choice = (
    <select aria-label="How many runs" value={limit} onChange={({ target }) => setLimit(Number(target.value))}>
      {LIMITS.map((each) => (
        <option key={each} value={each}>
          Last {counted(each, "run")}
        </option>
      ))}
    </select>
  );
  return (
    <Card title="Durations and outcomes" actions={choice}>
      {runs && <Plot runs={runs} />}
    </Card>
  );
}

function Plot({ runs }: { runs: RunDuration[] }): ReactElement {
  const starts = runs.map(({ startedAt }) => Date.parse(startedAt));
  const [fromMs, toMs] = [Math.min(...starts), Math.max(...starts)];
  const topMs = Math.max(2, ...runs.map(({ durationMs }) => durationMs));
  const medianMs = median(runs.flatMap((run) => (run.status === "succeeded" ? run.durationMs : [])));
  const yOf = (durationMs: number): number => HEIGHT * (1 - durationMs / topMs);
  const xOf = (at: string): string => `${toMs > fromMs ? 2 + (96 * (Date.parse(at) - fromMs)) / (toMs - fromMs) : 50}%`;
  const series = Object.entries(MARKS).map(([mark, d]) => ({
    mark,
    d,
    all: runs.filter((run) => markOf(run) === mark),
  }));
  return (
    <div className="chart durations">
      <svg className="chart-plot" height={HEIGHT + 24} aria-hidden="true">
        {[0, topMs / 2, topMs].map((ms) => (
          <g key={ms} transform={`translate(0 ${yOf(ms)})`}>
            <line x2="100%" />
            <text x={-8} y={4} textAnchor="end">
              {short(ms)}
            </text>
          </g>
        ))}
        {medianMs !== undefined && <line className="chart-median" x2="100%" y1={yOf(medianMs)} y2={yOf(medianMs)} />}
        {series.flatMap(({ mark, d, all }) =>
          all.map(({ id, status, version, startedAt, durationMs }) => (
            <Link key={id} href={runHref(id, { tab: "timeline" })} tabIndex={-1}>
              <svg x={xOf(startedAt)} y={yOf(durationMs)} overflow="visible">
                <title>{`${exactTime(startedAt)}: ${status}, ${short(durationMs)}, version ${version}`}</title>
                <path d={d} className={`chart-${mark}`} />
              </svg>
            </Link>
          )),
        )}
        <text y={HEIGHT + 20}>{exactTime(fromMs)}</text>
        <text x="100%" y={HEIGHT + 20} textAnchor="end">
          {toMs > fromMs && exactTime(toMs)}
        </text>
      </svg>
      <ul className="chart-legend" aria-label="In all">
        {series.map(({ mark, d, all }) => (
          <li key={mark}>
            <svg width={12} height={12} viewBox="-6 -6 12 12" aria-hidden="true">
              <path d={d} className={`chart-${mark}`} />
            </svg>
            {all.length.toLocaleString("en")} {mark}
          </li>
        ))}
        {medianMs !== undefined && <li>Dashed: {short(medianMs)}, the median of those that succeeded</li>}
      </ul>
      <AsTable runs={runs} />
    </div>
  );
}

function AsTable({ runs }: { runs: RunDuration[] }): ReactElement {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{counted(runs.length, "run")}, as a table</summary>
      {isOpen && (
        <Table
          label="Durations"
          rows={runs}
          keyOf={({ id }) => id}
          columns={[
            { head: "Run", cell: ({ id }) => <RunLink id={id} /> },
            { head: "Status", cell: ({ status }) => <Status status={status} /> },
            { head: "Started", className: "wide", cell: ({ startedAt }) => exactTime(startedAt) },
            { head: "Version", className: "end extra", cell: ({ version }) => version },
            { head: "Took", className: "end", cell: ({ durationMs }) => short(durationMs) },
          ]}
        />
      )}
    </details>
  );
}
