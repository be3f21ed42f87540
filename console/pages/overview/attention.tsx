import { CircleCheck, CircleX, Hand, ListOrdered, type LucideIcon, Unplug } from "lucide-react";
import type { ReactElement, ReactNode } from "react";
import { Link } from "wouter";
import type { AgentJson } from "../../../src/server/routes/agents.ts";
import type { ApprovalJson } from "../../../src/server/routes/approvals.ts";
import type { Failures } from "../../../src/server/routes/failures.ts";
import type { QueueJson } from "../../../src/server/routes/queues.ts";
import { withQuery } from "../../api/client.ts";
import { useGet } from "../../api/queries.ts";
import { counted } from "../../ui/counted.ts";
import { Problem, Waiting } from "../../ui/feedback.tsx";
import { Card } from "../../ui/page.tsx";
import { runHref } from "../../ui/run-link.tsx";
import type { Tone } from "../../ui/status.tsx";
import { When } from "../../ui/time.tsx";
import { isPolled } from "../queues/polling.ts";

export const REFRESH_MS = 10_000;
/** Each failure's run is read to find the task to blame. */
const FAILURES_GROUPED = 100;
const SHOWN = 5;

interface Item {
  key: string;
  href: string;
  name: string;
  detail: ReactNode;
  aside: ReactNode;
}

interface Concern {
  title: string;
  href: string;
  icon: LucideIcon;
  tone: Tone;
  note?: string;
  items: Item[];
}

function failureConcern({ total, groups }: Failures, since: string): Concern {
  return {
    title: counted(total, "failed run"),
    href: withQuery("/runs", { status: "failed", since }),
    icon: CircleX,
    tone: "bad",
    note: total > FAILURES_GROUPED ? `The newest ${FAILURES_GROUPED}, by cause` : "By cause",
    items: groups.map(({ flow, task, node, error, count, run, startedAt }) => ({
      key: run,
      href: runHref(run, { task: node }),
      name: task === null ? flow : `${flow} › ${task}`,
      detail: error.slice(0, 300),
      aside: (
        <>
          <strong>{counted(count, "run")}</strong> <When at={startedAt} />
        </>
      ),
    })),
  };
}

function approvalConcern(approvals: ApprovalJson[]): Concern {
  return {
    title: counted(approvals.length, "waiting approval"),
    href: "/approvals",
    icon: Hand,
    tone: "warn",
    items: approvals.map(({ attempt, run, flow, task, prompt, since }) => ({
      key: attempt,
      href: runHref(run),
      name: `${flow} › ${task}`,
      detail: prompt.slice(0, 300),
      aside: <When at={since} />,
    })),
  };
}

function queueConcern(queues: QueueJson[]): Concern {
  const stuck = queues.filter((queue) => queue.depth > 0 && (queue.paused || !isPolled(queue)));
  return {
    title: `${counted(stuck.length, "queue")} with work that nobody takes`,
    href: "/queues",
    icon: ListOrdered,
    tone: "warn",
    items: stuck.map(({ name, depth, paused, oldestAt, lastPollAt }) => {
      const polled = lastPollAt ? (
        <>
          Last polled <When at={lastPollAt} />
        </>
      ) : (
        "Not polled since the server started"
      );
      return {
        key: name,
        href: "/queues",
        name,
        detail: paused ? "It is paused" : polled,
        aside: (
          <>
            <strong>{counted(depth, "task")}</strong> <When at={oldestAt} />
          </>
        ),
      };
    }),
  };
}

function agentConcern(agents: AgentJson[]): Concern {
  const lost = agents.filter(({ state }) => state === "lost");
  return {
    title: counted(lost.length, "lost agent"),
    href: "/agents",
    icon: Unplug,
    tone: "bad",
    items: lost.map(({ name, host, seenAt }) => ({
      key: name,
      href: "/agents",
      name,
      detail: host ? `Last heard from on ${host}` : "Last heard from",
      aside: <When at={seenAt} />,
    })),
  };
}

function ConcernList({ title, href, icon: Icon, tone, note, items }: Concern): ReactElement {
  return (
    <section className={`concern ${tone}`} aria-label={title}>
      <div className="concern-head">
        <Icon aria-hidden />
        <Link href={href}>{title}</Link>
        <small>{note}</small>
      </div>
      <ul className="brief-list">
        {items.slice(0, SHOWN).map((item) => (
          <li key={item.key}>
            <Link className="clip" href={item.href}>
              {item.name}
            </Link>
            <span className="clip muted">{item.detail}</span>
            <small>{item.aside}</small>
          </li>
        ))}
      </ul>
      {items.length > SHOWN && (
        <Link className="concern-more" href={href}>
          and {(items.length - SHOWN).toLocaleString("en")} more
        </Link>
      )}
    </section>
  );
}

/** Failures count from `since`, and are left out until that is known. */
export function Attention({ since }: { since: string | undefined }): ReactElement {
  const failures = useGet<Failures>(since && withQuery("/v1/failures", { since, limit: FAILURES_GROUPED }), REFRESH_MS);
  const approvals = useGet<ApprovalJson[]>("/v1/approvals", REFRESH_MS);
  const queues = useGet<QueueJson[]>("/v1/queues", REFRESH_MS);
  const agents = useGet<AgentJson[]>("/v1/agents", REFRESH_MS);
  const unread = [failures, approvals, queues, agents].filter(({ data }) => data === undefined);
  const error = unread.find((query) => query.error)?.error;
  const concerns = [
    failures.data && failureConcern(failures.data, since ?? ""),
    approvals.data && approvalConcern(approvals.data),
    queues.data && queueConcern(queues.data),
    agents.data && agentConcern(agents.data),
  ].flatMap((concern) => (concern?.items.length ? [concern] : []));

  return (
    <Card title="Needs attention" isFlush>
      <Problem error={error} />
      {concerns.map((concern) => (
        <ConcernList key={concern.href} {...concern} />
      ))}
      {unread.length > 0 && !error && <Waiting />}
      {unread.length === 0 && concerns.length === 0 && (
        <p className="all-well">
          <CircleCheck aria-hidden /> Nothing. No run failed in this time, no approval waits, no queue is stuck and no
          agent is lost.
        </p>
      )}
    </Card>
  );
}
