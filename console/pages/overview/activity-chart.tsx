import { type ReactElement, useId } from "react";
import { Link } from "wouter";
import type { Activity } from "../../../src/service/runs/activity.ts";
import { withQuery } from "../../api/client.ts";
import { counted } from "../../ui/counted.ts";
import { Table } from "../../ui/table.tsx";
import "./activity-chart.css";

type Step = Activity["steps"][number];
type Counts = Step["counts"];

const HEIGHT = 140;
/** One failure among thousands must still show. */
const LEAST_HEIGHT = 4;
const TIMES_SHOWN = 4;
const DAY_MS = 86_400_000;
/** From the bottom up. */
const SERIES: [name: string, countOf: (counts: Counts) => number][] = [
  ["failed", ({ failed = 0 }) => failed],
  ["canceled", ({ canceled = 0 }) => canceled],
  ["succeeded", ({ succeeded = 0 }) => succeeded],
  ["open", ({ running = 0, paused = 0, canceling = 0 }) => running + paused + canceling],
];

function totalOf(counts: Counts): number {
  return Object.values(counts).reduce((sum, count) => sum + count, 0);
}

function sumOf(steps: Step[], countOf: (counts: Counts) => number): number {
  return steps.reduce((sum, { counts }) => sum + countOf(counts), 0);
}

/** An even, round number that is no less than the count, so that half of it is whole too. */
function ceilingOf(count: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(count, 1)));
  return ([2, 4, 6, 8].find((times) => times * unit >= count) ?? 10) * unit;
}

/** Each series has a texture of its own as well as a colour. */
function Textures({ id }: { id: string }): ReactElement {
  return (
    <defs>
      <pattern id={`${id}failed`} width={5} height={5} patternUnits="userSpaceOnUse" patternTransform="rotate(45)">
        <rect className="chart-failed" width={5} height={5} />
        <rect className="chart-cut" width={1.2} height={5} />
      </pattern>
      <pattern id={`${id}canceled`} width={4} height={4} patternUnits="userSpaceOnUse">
        <rect className="chart-canceled" width={4} height={4} />
        <circle className="chart-cut" cx={2} cy={2} r={1} />
      </pattern>
    </defs>
  );
}

export function ActivityChart({ steps }: { steps: Step[] }): ReactElement {
  const id = useId().replace(/\W/g, "");
  const top = ceilingOf(Math.max(...steps.map(({ counts }) => totalOf(counts))));
  const share = 100 / steps.length;
  const isLong = Date.parse(steps.at(-1)?.since ?? "") - Date.parse(steps[0]?.since ?? "") > DAY_MS;
  const timeOf = ({ since }: Step): string =>
    new Date(since).toLocaleString(undefined, isLong ? { weekday: "short", hour: "numeric" } : { timeStyle: "short" });
  const hrefOf = ({ since, until }: Step): string => withQuery("/runs", { since, until });
  const paint = (name: string): { className?: string; fill?: string } =>
    name === "failed" || name === "canceled" ? { fill: `url(#${id}${name})` } : { className: `chart-${name}` };

  function bar(step: Step, at: number): ReactElement {
    const parts = SERIES.map(([name, countOf]) => ({ name, count: countOf(step.counts) })).filter(({ count }) => count);
    let y = HEIGHT;
    return (
      <Link key={step.since} href={hrefOf(step)} tabIndex={-1}>
        <title>{`${timeOf(step)}: ${parts.map(({ name, count }) => `${count} ${name}`).join(", ") || "no runs"}`}</title>
        <rect className="chart-step" x={`${at * share}%`} width={`${share}%`} height={HEIGHT} />
        {parts.map(({ name, count }) => {
          const height = Math.max(LEAST_HEIGHT, (HEIGHT * count) / top);
          y -= height;
          const place = { x: `${(at + 0.15) * share}%`, width: `${0.7 * share}%`, y: y + 1, height: height - 1 };
          return <rect key={name} {...place} {...paint(name)} rx={1.5} />;
        })}
      </Link>
    );
  }

  return (
    <div className="chart">
      <svg className="chart-plot" height={HEIGHT + 22} aria-hidden="true">
        <Textures id={id} />
        {[0, 0.5, 1].map((part) => (
          <g key={part} transform={`translate(0 ${HEIGHT * (1 - part) + 0.5})`}>
            <line x2="100%" />
            <text x={-8} y={4} textAnchor="end">
              {(top * part).toLocaleString("en", { notation: "compact" })}
            </text>
          </g>
        ))}
        {steps.map(bar)}
        {steps.map(
          (step, at) =>
            at % Math.ceil(steps.length / TIMES_SHOWN) === 0 && (
              <text key={step.since} x={`${(at + 0.15) * share}%`} y={HEIGHT + 17}>
                {timeOf(step)}
              </text>
            ),
        )}
      </svg>
      <ul className="chart-legend" aria-label="In all">
        {SERIES.map(([name, countOf]) => (
          <li key={name}>
            <svg width={12} height={12} aria-hidden="true">
              <rect x={0.5} y={0.5} width={11} height={11} rx={2} {...paint(name)} />
            </svg>
            {sumOf(steps, countOf).toLocaleString("en")} {name}
          </li>
        ))}
      </ul>
      <details>
        <summary>{counted(sumOf(steps, totalOf), "run")}, as a table</summary>
        <Table
          label="Runs by time"
          rows={steps.filter(({ counts }) => totalOf(counts) > 0).reverse()}
          keyOf={({ since }) => since}
          columns={[
            { head: "From", cell: (step) => <Link href={hrefOf(step)}>{timeOf(step)}</Link> },
            ...SERIES.map(([head, countOf]) => ({
              head,
              className: "end",
              cell: ({ counts }: Step) => countOf(counts).toLocaleString("en"),
            })),
          ]}
        />
      </details>
    </div>
  );
}
