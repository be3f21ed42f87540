import { type ReactElement, useEffect, useState } from "react";
import { Link } from "wouter";
import { formatDuration } from "../../../src/expressions/duration.ts";
import type { Row } from "../../../src/service/runs/picture/shape.ts";
import { Empty } from "../../ui/feedback.tsx";
import { Status, toneOf } from "../../ui/status.tsx";
import { Took } from "../../ui/time.tsx";
import { PagedRows } from "./paging.tsx";
import { nameOf, type Picture, placeOf, statusOf, timesOf } from "./picture.ts";
import { useView } from "./view.ts";

export function Timeline({ picture }: { picture: Picture }): ReactElement {
  return (
    <div className="card flush timeline">
      {picture.rows.length === 0 ? (
        <Empty title="No task has begun" />
      ) : (
        <PagedRows rows={picture.rows}>{(page) => <Bars picture={picture} rows={page} />}</PagedRows>
      )}
    </div>
  );
}

function Bars({ picture, rows }: { picture: Picture; rows: Row[] }): ReactElement {
  const { view, hrefOf } = useView();
  const [nowMs, setNowMs] = useState(Date.now);
  const isGoing = !picture.run.endedAt;
  useEffect(() => {
    const timer = isGoing ? setInterval(() => setNowMs(Date.now()), 500) : undefined;
    return () => clearInterval(timer);
  }, [isGoing]);
  const endOf = ({ made, began = made, ended }: Row): number => ended ?? Math.max(began, nowMs - picture.originMs);
  // The scale is the page's own, or the bars of a long run would all be hairs.
  const fromMs = Math.min(...rows.map(({ made }) => made));
  const spanMs = Math.max(1, ...rows.map((row) => endOf(row) - fromMs));
  const bar = (start: number, end: number): { left: string; width: string } => ({
    left: `${((start - fromMs) / spanMs) * 100}%`,
    width: `${((end - start) / spanMs) * 100}%`,
  });
  return (
    <>
      <div className="lane axis" aria-hidden="true">
        <span>Task</span>
        <span>Status</span>
        <span className="ticks">
          <span>{fromMs > 0 ? `${formatDuration(fromMs, "short")} in` : "Start"}</span>
          <span>+{formatDuration(spanMs / 2, "short")}</span>
          <span>+{formatDuration(spanMs, "short")}</span>
        </span>
        <span className="took">Took</span>
      </div>
      <ol className="bare" aria-label="Attempts">
        {rows.map((row) => {
          const { n, made, began } = row;
          const status = statusOf(row);
          return (
            <li key={n}>
              <Link
                className="lane"
                replace
                href={hrefOf({ task: undefined, attempt: String(n) })}
                aria-current={view.attempt === String(n)}
              >
                <span className="clip-first">
                  <b className="clip" title={nameOf(picture, row)}>
                    {nameOf(picture, row)}
                  </b>{" "}
                  <small className="clip">{placeOf(picture, row)}</small>
                </span>
                <span>
                  <Status status={status} />
                </span>
                <span className={`track ${toneOf(status)}`}>
                  <span
                    className="waited"
                    style={bar(made, began ?? endOf(row))}
                    title={`Waited ${formatDuration((began ?? endOf(row)) - made, "short")}`}
                  />
                  {began !== undefined && <span className="ran" style={bar(began, endOf(row))} />}
                </span>
                <small className="took">
                  <Took {...timesOf(picture, row)} />
                </small>
              </Link>
            </li>
          );
        })}
      </ol>
    </>
  );
}
