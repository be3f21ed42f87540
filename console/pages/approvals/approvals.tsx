import { type ReactElement, type ReactNode, useState } from "react";
import { Link } from "wouter";
import { stringifyJson } from "../../../src/expressions/json.ts";
import type { ApprovalJson } from "../../../src/server/routes/approvals.ts";
import type { SubmissionJson, SubmissionTexts } from "../../../src/server/routes/submissions.ts";
import { path } from "../../api/client.ts";
import { SESSION, useGet } from "../../api/queries.ts";
import { type Caller, useMay } from "../../api/session.ts";
import { Diff } from "../../ui/diff.tsx";
import { Empty, Loaded } from "../../ui/feedback.tsx";
import { Card, Page } from "../../ui/page.tsx";
import { attemptHref, runHref } from "../../ui/run-link.tsx";
import { When } from "../../ui/time.tsx";
import { AnswerForm, VerdictForm } from "./answer.tsx";
import "./approvals.css";

const PAGE_SIZE = 25;
const INPUTS_SHOWN = 8;
const MAX_VALUE_LENGTH = 200;

export default function Approvals(): ReactElement {
  const approvals = useGet<ApprovalJson[]>("/v1/approvals");
  const submissions = useGet<SubmissionJson[]>(useMay()("define") ? "/v1/submissions" : undefined);
  return (
    <Page title="Approvals" about="What waits for a person, oldest first.">
      <Card title="Tasks" isFlush>
        <Loaded query={approvals}>
          {(all) =>
            all.length === 0 ? (
              <Empty title="No task waits for approval">
                A run shows here when it reaches an <code>approval</code> task.
              </Empty>
            ) : (
              <Some>
                {all.map((approval) => (
                  <Approval key={approval.attempt} approval={approval} />
                ))}
              </Some>
            )
          }
        </Loaded>
      </Card>
      {/* Most servers ask for no second person, so an empty list would only puzzle. */}
      {(submissions.error || Boolean(submissions.data?.length)) && (
        <Card title="Definitions" isFlush>
          <Loaded query={submissions}>
            {(all) => (
              <Some>
                {all
                  .toSorted((a, b) => a.at.localeCompare(b.at))
                  .map((submission) => (
                    <Submission key={submission.id} submission={submission} />
                  ))}
              </Some>
            )}
          </Loaded>
        </Card>
      )}
    </Page>
  );
}

function Some({ children }: { children: ReactElement[] }): ReactNode {
  const [shown, setShown] = useState(PAGE_SIZE);
  return (
    <>
      {children.slice(0, shown)}
      {children.length > shown && (
        <div className="more-requests">
          <button type="button" onClick={() => setShown(shown + PAGE_SIZE)}>
            Show more of the {children.length.toLocaleString("en")}
          </button>
        </div>
      )}
    </>
  );
}

function Approval({ approval }: { approval: ApprovalJson }): ReactElement {
  const { run, flow, input, attempt, task, item, prompt, fields, since, expiresAt } = approval;
  const inputs = Object.entries(input);
  return (
    <article className="request" aria-label={prompt}>
      <div className="stack">
        <p className="prompt">{prompt}</p>
        <p className="muted">
          <Link href={attemptHref(attempt)}>
            {flow} / {task}
            {item !== null && `, item ${item}`}
          </Link>{" "}
          asked <When at={since} />
          {expiresAt && (
            <>
              , and expires <When at={expiresAt} />
            </>
          )}
        </p>
        {inputs.length > 0 && (
          <dl className="request-inputs mono">
            {inputs.slice(0, INPUTS_SHOWN).map(([name, value]) => (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{cut(stringifyJson(value))}</dd>
              </div>
            ))}
          </dl>
        )}
        {inputs.length > INPUTS_SHOWN && <Link href={runHref(run, { tab: "data" })}>All {inputs.length} inputs</Link>}
      </div>
      <AnswerForm run={run} attempt={attempt} fields={fields} />
    </article>
  );
}

function cut(text: string): string {
  return text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH)}…` : text;
}

function Submission({ submission: { id, kind, name, version, by, at } }: { submission: SubmissionJson }): ReactElement {
  const url = path`/v1/submissions/${id}`;
  // What it would replace may change while it waits.
  const texts = useGet<SubmissionTexts>(url);
  const isOwn = useGet<Caller>(SESSION, false).data?.name === by;
  return (
    <article className="request" aria-label={name}>
      <div className="stack">
        <p className="prompt">
          {name}
          {version !== null && `, version ${version}`}
        </p>
        <p className="muted">
          {texts.data?.current === "" ? "A new" : "A change to this"} {kind}, submitted by {by} <When at={at} />
          {isOwn && ". It is yours, so someone else must approve it."}
        </p>
        <Loaded query={texts}>{({ current, submitted }) => <Diff before={current} after={submitted} />}</Loaded>
      </div>
      {texts.data && <VerdictForm url={url} />}
    </article>
  );
}
