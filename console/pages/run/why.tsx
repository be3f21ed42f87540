import { Check, Info, Minus, TriangleAlert } from "lucide-react";
import type { ReactElement } from "react";
import { Link } from "wouter";
import type { Decision, Why } from "../../../src/service/runs/why/shape.ts";
import { counted } from "../../ui/counted.ts";
import { attemptHref, RunLink } from "../../ui/run-link.tsx";
import { toneOf } from "../../ui/status.tsx";
import { useSteady } from "../../ui/steady.ts";
import { WaitingApproval } from "./attempt.tsx";
import { nameOf, type Picture, placeOf } from "./picture.ts";

const APPROVALS_SHOWN = 3;
const CHILDREN_SHOWN = 20;

type Props = { picture: Picture; why: Why | undefined };

export function WhySentence({ picture: { run }, why }: Props): ReactElement {
  const needsAttention = why?.waits.some((wait) => wait.needsAttention);
  const Icon = needsAttention || run.status === "failed" ? TriangleAlert : Info;
  return (
    <p className={`notice why ${needsAttention ? "warn" : toneOf(run.status)}`} aria-busy={!why}>
      <Icon aria-hidden />
      <span>{why?.summary ?? "…"}</span>
    </p>
  );
}

/** What stands beside the graph while no task is chosen. */
export function WhyPanel({ picture, why }: Props): ReactElement {
  const asking = picture.rows.filter(({ asks }) => asks);
  const approvals = useSteady(asking.slice(0, APPROVALS_SHOWN), ({ n }) => String(n));
  const callers = picture.rows.filter(({ child }) => child);
  // An edge that was the only way on needs no explaining.
  const choices =
    why?.decisions.filter(
      ({ edges }) => edges.length > 1 || edges.some(({ taken, seen }) => !taken || Object.keys(seen).length > 0),
    ) ?? [];
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard
    <aside className="card run-panel stack" aria-label="Where the run stands" tabIndex={0}>
      {approvals.rows.map(({ key, row, isGone }) => (
        <WaitingApproval key={key} picture={picture} row={row} isGone={isGone} />
      ))}
      {asking.length > APPROVALS_SHOWN && (
        <Link href="/approvals">{counted(asking.length - APPROVALS_SHOWN, "more waiting approval")}</Link>
      )}
      {why && why.waits.length > 0 && (
        <section className="part">
          <h2>Now</h2>
          <ul className="bare waits">
            {why.waits.map(({ run, attempt, kind, depth, text }) => (
              <li key={`${run} ${attempt} ${kind}`} style={{ marginLeft: Math.min(depth, 4) * 14 }}>
                {attempt ? <Link href={attemptHref(attempt)}>{text}</Link> : text}
              </li>
            ))}
          </ul>
        </section>
      )}
      {choices.length > 0 && (
        <section className="part">
          <h2>Edges chosen</h2>
          {choices.toReversed().map((decision) => (
            <Choice key={`${decision.from} ${decision.attempt}`} decision={decision} />
          ))}
        </section>
      )}
      {callers.length > 0 && (
        <section className="part">
          <h2>Called runs</h2>
          <ul className="bare">
            {callers.slice(0, CHILDREN_SHOWN).map((row) => (
              <li key={row.n}>
                <RunLink id={row.child ?? ""} /> by {nameOf(picture, row)} <small>{placeOf(picture, row)}</small>
              </li>
            ))}
          </ul>
          {callers.length > CHILDREN_SHOWN && (
            <small>The other {callers.length - CHILDREN_SHOWN} are under their tasks.</small>
          )}
        </section>
      )}
      <p className="muted">Choose a task for its log, input and output.</p>
    </aside>
  );
}

function Choice({ decision: { from, status, times, version, edges } }: { decision: Decision }): ReactElement {
  return (
    <div className="choice">
      <p>
        <b>{from}</b> {status}
        {times > 1 && ` ${times.toLocaleString("en")} times`}
        {version !== undefined && <small>, and version {version} chose its edge</small>}
      </p>
      {[...edges.entries()].map(([at, { to, taken, reason, seen }]) => (
        <p key={at} className={taken ? "verdict good" : "verdict plain"}>
          {taken ? <Check role="img" aria-label="Taken" /> : <Minus role="img" aria-label="Not taken" />}
          <span>
            {to ?? "the end"} <small>{reason}</small>
            {Object.entries(seen).map(([name, value]) => (
              <code key={name}>
                {name} = {value}
              </code>
            ))}
          </span>
        </p>
      ))}
    </div>
  );
}
