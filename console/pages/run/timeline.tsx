import { type ReactElement, useEffect, useState } from "react";
import { Link } from "wouter";
import { attemptId } from "../../../src/engine/ids.ts";
import { formatDuration } from "../../../src/expressions/duration.ts";
import type { Row } from "../../../src/service/runs/picture/shape.ts";
import type { Slow } from "../../../src/service/runs/slow/slow.ts";
import { Empty } from "../../ui/feedback.tsx";
import { Status, toneOf } from "../../ui/status.tsx";
import { Took } from "../../ui/time.tsx";
import { useFresh } from "./fresh.ts";
import { PagedRows } from "./paging.tsx";
import { nameOf, type Picture, placeOf, statusOf, timesOf } from "./picture.ts";
import { SlowChain } from "./slow.tsx";
import { useView } from "./view.ts";

const REFRESH_MS = 5000;

export function Timeline({ picture }: { picture: Picture }): ReactElement {
  const { data: slow } = useFresh<Slow>(picture, "slow", picture.run.endedAt ? false : REFRESH_MS);
  const chain = new Set(slow?.chain.map(({ attempt }) => attempt));
  return (
    <div className="card flush timeline">
      {slow && <SlowChain slow={slow} />}
      {picture.rows.length === 0 ? (
        <Empty title="No task has begun" />
      ) : (
        <PagedRows rows={picture.rows}>{(page) => <Bars picture={picture} rows={page} chain={chain} />}</PagedRows>
      )}
    </div>
  );
}

function Bars({ picture, rows, chain }: { picture: Picture; rows: Row[]; chain: Set<string | null> }): ReactElement {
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
          const isInChain = chain.has(attemptId(picture.run.id, n));
          return (
            <li key={n}>
              <Link
                className={isInChain ? "lane in-chain" : "lane"}
                replace
                href={hrefOf({ task: undefined, attempt: String(n) })}
                aria-current={view.attempt === String(n)}
              >
                <span className="clip-first">
                  <b className="clip" title={nameOf(picture, row)}>
                    {nameOf(picture, row)}
                  </b>{" "}
                  <small className="clip">{placeOf(picture, row)}</small>
                  {isInChain && <span className="unseen">, in the chain</span>}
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
