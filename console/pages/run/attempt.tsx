import { type ReactElement, type ReactNode, useState } from "react";
import { Link } from "wouter";
import { describeUsage } from "../../../src/engine/usage.ts";
import { member } from "../../../src/expressions/json.ts";
import type { WholeAttempt } from "../../../src/service/runs/get.ts";
import type { Row } from "../../../src/service/runs/picture/shape.ts";
import { call } from "../../api/client.ts";
import { useMay } from "../../api/session.ts";
import { ActionButton } from "../../ui/action-button.tsx";
import { Loaded } from "../../ui/feedback.tsx";
import { Field } from "../../ui/form.tsx";
import { runHref } from "../../ui/run-link.tsx";
import { Status } from "../../ui/status.tsx";
import { exactTime, Took, When } from "../../ui/time.tsx";
import { AnswerForm } from "../approvals/answer.tsx";
import { FileTable } from "./files.tsx";
import { useFresh } from "./fresh.ts";
import { Log } from "./log.tsx";
import { MaskedNote } from "./masked-note.tsx";
import { Payload } from "./payload.tsx";
import { type Picture, placeOf, statusOf, timesOf } from "./picture.ts";

type Props = { picture: Picture; row: Row };

/** `children` is the list of what ran inside it. */
export function AttemptView({ picture, row, children }: Props & { children: ReactNode }): ReactElement {
  const query = useFresh<WholeAttempt>(picture, `attempts/${row.n}`);
  return (
    <>
      <div className="row">
        <Status status={statusOf(row)} />
        <span className="muted">
          <Took {...timesOf(picture, row)} />
        </span>
        <span className="muted place">{placeOf(picture, row)}</span>
      </div>
      <Loaded query={query}>
        {(attempt) => (
          <>
            {attempt.error && (
              <p className={`notice ${attempt.status === "failed" ? "bad" : "plain"}`}>{attempt.error}</p>
            )}
            <Asking picture={picture} attempt={attempt} isGone={!row.asks} />
            <Facts attempt={attempt} />
            {children || (
              <section className="part">
                <h3>Log</h3>
                <Log picture={picture} attempt={row.n} empty={<p className="muted">None</p>} />
              </section>
            )}
            {attempt.endedAt && <Payload title="Output" value={attempt.output} />}
            {attempt.files && (
              <section className="part">
                <h3>Files</h3>
                <FileTable
                  run={picture.run.id}
                  files={Object.entries(attempt.files).map(([path, file]) => ({ ...file, path }))}
                />
              </section>
            )}
            <Payload title="Input" value={attempt.input} />
            <MaskedNote masked={attempt.masked} />
            {!attempt.endedAt && !row.asks && attempt.status !== "canceling" && (
              <Resolve picture={picture} attempt={attempt} />
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

/** An approval that waits, outside its attempt's own view. */
export function WaitingApproval({ picture, row, isGone }: Props & { isGone: boolean }): ReactElement {
  const query = useFresh<WholeAttempt>(picture, `attempts/${row.n}`);
  return <Loaded query={query}>{(attempt) => <Asking picture={picture} attempt={attempt} isGone={isGone} />}</Loaded>;
}

/** Once shown, it stays, to say how it ended. */
function Asking({ picture, attempt, isGone }: { picture: Picture; attempt: WholeAttempt; isGone: boolean }): ReactNode {
  const [approval, setApproval] = useState<WholeAttempt["approval"]>(null);
  if (!approval && !isGone && attempt.approval) setApproval(attempt.approval);
  const role = member(attempt.input, "role");
  return (
    approval && (
      <div className={`asking stack ${isGone ? "plain" : "warn"}`}>
        <div>
          <p className="prompt">{approval.prompt}</p>
          {typeof role === "string" && <small>Needs the role {role}</small>}
        </div>
        <AnswerForm run={picture.run.id} attempt={attempt.id} fields={approval.fields} isGone={isGone} />
      </div>
    )
  );
}

function Facts({ attempt }: { attempt: WholeAttempt }): ReactElement {
  const { startedAt, endedAt, dueAt, lateAt, queue, worker, agent, child, lock, signal, resolved, items } = attempt;
  const facts: Record<string, ReactNode> = {
    Began: startedAt && exactTime(startedAt),
    Ended: endedAt && exactTime(endedAt),
    Due: dueAt && <When at={dueAt} />,
    "Late since": lateAt && exactTime(lateAt),
    Items:
      items &&
      Object.entries(items)
        .filter(([, count]) => count > 0)
        .map(([state, count]) => `${count.toLocaleString("en")} ${state === "total" ? "in all" : state}`)
        .join(", "),
    Queue: queue && <Link href="/queues">{queue}</Link>,
    Worker: queue && worker,
    Agent: agent && <Link href="/agents">{agent}</Link>,
    "Called run": attempt.childNamespace
      ? `${child} in the namespace ${attempt.childNamespace}`
      : child && <Link href={runHref(child)}>{child}</Link>,
    Lock: lock && `${lock.name}, ${lock.stage}`,
    "Waits for the rate": attempt.rate,
    Signal: signal,
    "Model use": attempt.usage && describeUsage(attempt.usage),
    "By hand": resolved && `${resolved.as} by ${resolved.by}: ${resolved.reason}`,
    Id: <code>{attempt.id}</code>,
  };
  return (
    <dl className="run-facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

function Resolve({ picture, attempt }: { picture: Picture; attempt: WholeAttempt }): ReactNode {
  if (!useMay()("operate")) return null;
  return (
    <div>
      <ActionButton
        label="End by hand…"
        title={`End by hand: ${attempt.task}`}
        confirm="End the task"
        act={(fields) => call("POST", `/v1/runs/${picture.run.id}/resolve`, { ...fields, task: attempt.id })}
      >
        <Field label="As">
          <select name="as">
            <option>completed</option>
            <option>skipped</option>
            <option>failed</option>
          </select>
        </Field>
        <Field label="Reason" hint="It is kept in the run's history.">
          <input name="reason" required />
        </Field>
      </ActionButton>
    </div>
  );
}
