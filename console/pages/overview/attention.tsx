import { CircleCheck, CircleX, FileCheck, Hand, ListOrdered, type LucideIcon, Unplug } from "lucide-react";
import { type ReactElement, type ReactNode, useState } from "react";
import { Link } from "wouter";
import type { AgentJson } from "../../../src/service/agents/enrolment.ts";
import type { SubmissionJson } from "../../../src/service/definitions/submissions.ts";
import type { ApprovalJson } from "../../../src/service/runs/approvals.ts";
import type { Failures } from "../../../src/service/runs/why/failures.ts";
import type { QueueJson } from "../../../src/service/workers/queues.ts";
import { withQuery } from "../../api/client.ts";
import { useGet } from "../../api/queries.ts";
import { useMay } from "../../api/session.ts";
import { counted } from "../../ui/counted.ts";
import { Problem, Waiting } from "../../ui/feedback.tsx";
import { Card } from "../../ui/page.tsx";
import { runHref } from "../../ui/run-link.tsx";
import type { Tone } from "../../ui/status.tsx";
import { When } from "../../ui/time.tsx";

export const REFRESH_MS = 10_000;
const SHOWN = 5;
const SHOWN_PER_CLICK = 50;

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
  const grouped = groups.reduce((sum, { count }) => sum + count, 0);
  return {
    title: counted(total, "failed run"),
    href: withQuery("/runs", { status: "failed", acknowledged: "false", endedSince: since }),
    icon: CircleX,
    tone: "bad",
    note: total > grouped ? `The last ${grouped.toLocaleString("en")}, by cause` : "By cause",
    items: groups.map(({ flow, task, node, error, count, run, endedAt }) => ({
      key: run,
      href: runHref(run, { task: node }),
      name: task === null ? flow : `${flow} › ${task}`,
      detail: error.slice(0, 300),
      aside: (
        <>
          <strong>{counted(count, "run")}</strong> <When at={endedAt} />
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

function submissionConcern(submissions: SubmissionJson[]): Concern {
  return {
    title: `${counted(submissions.length, "definition")} to approve`,
    href: "/approvals",
    icon: FileCheck,
    tone: "warn",
    items: submissions.map(({ id, name, by, at }) => ({
      key: id,
      href: "/approvals",
      name,
      detail: `Submitted by ${by}`,
      aside: <When at={at} />,
    })),
  };
}

function queueConcern(queues: QueueJson[]): Concern {
  const stuck = queues.filter(
    ({ depth, paused, workers }) => depth > 0 && (paused || workers === "none" || workers === "keyless"),
  );
  return {
    title: `${counted(stuck.length, "queue")} with work that nobody takes`,
    href: "/queues",
    icon: ListOrdered,
    tone: "warn",
    items: stuck.map(({ name, depth, paused, workers, oldestAt, lastPollAt }) => {
      const polled = lastPollAt ? (
        <>
          Last polled <When at={lastPollAt} />
        </>
      ) : (
        "Not polled since the server started"
      );
      const unserved = workers === "keyless" ? "Its tasks need a key, and its workers have none" : polled;
      return {
        key: name,
        href: "/queues",
        name,
        detail: paused ? "It is paused" : unserved,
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
  const [shown, setShown] = useState(SHOWN);
  return (
    <section className={`concern ${tone}`} aria-label={title}>
      <div className="concern-head">
        <Icon aria-hidden />
        <Link href={href}>{title}</Link>
        <small>{note}</small>
      </div>
      <ul className="brief-list">
        {items.slice(0, shown).map((item) => (
          <li key={item.key}>
            <Link className="clip" href={item.href}>
              {item.name}
            </Link>
            <span className="clip muted">{item.detail}</span>
            <small>{item.aside}</small>
          </li>
        ))}
      </ul>
      {items.length > shown && (
        <button type="button" className="small concern-more" onClick={() => setShown(shown + SHOWN_PER_CLICK)}>
          and {(items.length - shown).toLocaleString("en")} more
        </button>
      )}
    </section>
  );
}

/** Failures count from `since`, and are left out until that is known. */
export function Attention({ since }: { since: string | undefined }): ReactElement {
  const failures = useGet<Failures>(since && withQuery("/v1/failures", { since }), REFRESH_MS);
  const approvals = useGet<ApprovalJson[]>("/v1/approvals", REFRESH_MS);
  const queues = useGet<QueueJson[]>("/v1/queues", REFRESH_MS);
  const agents = useGet<AgentJson[]>("/v1/agents", REFRESH_MS);
  const mayDefine = useMay()("define");
  const submissions = useGet<SubmissionJson[]>(mayDefine ? "/v1/submissions" : undefined, REFRESH_MS);
  const unread = [failures, approvals, queues, agents, ...(mayDefine ? [submissions] : [])].filter(
    ({ data }) => data === undefined,
  );
  const error = unread.find((query) => query.error)?.error;
  const concerns = Object.entries({
    failures: failures.data && failureConcern(failures.data, since ?? ""),
    approvals: approvals.data && approvalConcern(approvals.data),
    submissions: submissions.data && submissionConcern(submissions.data),
    queues: queues.data && queueConcern(queues.data),
    agents: agents.data && agentConcern(agents.data),
  }).flatMap(([key, concern]) => (concern?.items.length ? [{ key, ...concern }] : []));

  return (
    <Card title="Needs attention" isFlush>
      <Problem error={error} />
      {concerns.map(({ key, ...concern }) => (
        <ConcernList key={key} {...concern} />
      ))}
      {unread.length > 0 && !error && <Waiting />}
      {unread.length === 0 && concerns.length === 0 && (
        <p className="all-well">
          <CircleCheck aria-hidden /> Nothing. No run failed in this time, apart from acknowledged ones. No approval
          waits, no queue is stuck and no agent is lost.
        </p>
      )}
    </Card>
  );
}
