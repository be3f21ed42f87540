import { type ReactNode, useLayoutEffect, useRef } from "react";
import { Link } from "wouter";
import { Problem, Waiting } from "../../ui/feedback.tsx";
import { attemptHref } from "../../ui/run-link.tsx";
import { exactTime } from "../../ui/time.tsx";
import { useLogTail } from "./log-tail.ts";
import { MaskedNote } from "./masked-note.tsx";
import type { Picture } from "./picture.ts";

const NEAR_END_PX = 24;

/** Keeps to its end as it grows, unless the reader has scrolled up. Without `attempt` it is the whole run's. */
export function Log({ picture, attempt, empty }: { picture: Picture; attempt?: number; empty: ReactNode }): ReactNode {
  const { tail, error } = useLogTail(picture, attempt);
  const [box, isAtEnd] = [useRef<HTMLDivElement>(null), useRef(true)];
  useLayoutEffect(() => {
    if (tail && box.current && isAtEnd.current) box.current.scrollTop = box.current.scrollHeight;
  }, [tail, box, isAtEnd]);
  if (!tail) return error ? <Problem error={error} /> : <Waiting />;
  if (tail.blocks.length === 0) return empty;
  const { id } = picture.run;
  return (
    <div
      ref={box}
      role="log"
      aria-label="Log"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard
      tabIndex={0}
      className={attempt === undefined ? "log whole mono" : "log mono"}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        isAtEnd.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
      }}
    >
      {tail.isCut && <p className="muted">Earlier lines are left out. “baton logs {id}” prints them all.</p>}
      <MaskedNote masked={tail.blocks.some(({ masked }) => masked)} />
      {tail.blocks.map((block) => (
        <div key={block.n} className="log-block">
          {attempt === undefined && (
            <Link className="clip" title={exactTime(block.at)} href={attemptHref(block.attempt)}>
              {block.item === null ? block.task : `${block.task}[${block.item}]`}
            </Link>
          )}
          <div className={`log-text ${block.stream}`}>
            {(block.stream === "stderr" || block.stream === "baton") && <small>{block.stream}</small>}
            {block.text}
          </div>
        </div>
      ))}
      {tail.isFull && <p className="muted">The log is at its limit. Its last lines will show when the task ends.</p>}
    </div>
  );
}
