import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import { type ReactElement, type ReactNode, useState } from "react";
import { Link } from "wouter";
import { stringifyJson } from "../../../src/expressions/json.ts";
import type { Forecast } from "../../../src/flow/replay/forecast.ts";
import type { SubmissionJson, SubmissionTexts } from "../../../src/service/definitions/submissions.ts";
import type { ApprovalJson } from "../../../src/service/runs/approvals.ts";
import { call, path } from "../../api/client.ts";
import { SESSION, useGet } from "../../api/queries.ts";
import { type Caller, useMay } from "../../api/session.ts";
import { counted } from "../../ui/counted.ts";
import { Diff } from "../../ui/diff.tsx";
import { Empty, Loaded, Waiting } from "../../ui/feedback.tsx";
import { Card, Page } from "../../ui/page.tsx";
import { attemptHref, runHref } from "../../ui/run-link.tsx";
import { useSteady } from "../../ui/steady.ts";
import { When } from "../../ui/time.tsx";
import { ForecastView } from "../flows/forecast.tsx";
import { AnswerForm, VerdictForm } from "./answer.tsx";
import { Rejections } from "./rejections.tsx";
import "./approvals.css";

const PAGE_SIZE = 25;
const INPUTS_SHOWN = 8;
const MAX_VALUE_LENGTH = 200;

/** What was read at an earlier visit may have been answered since. */
function freshData<T>({ isFetchedAfterMount, data }: UseQueryResult<T>): T | undefined {
  return isFetchedAfterMount ? data : undefined;
}

export default function Approvals(): ReactElement {
  const approvals = useGet<ApprovalJson[]>("/v1/approvals");
  const submissions = useGet<SubmissionJson[]>(useMay()("define") ? "/v1/submissions" : undefined);
  const definitions = useSteady(freshData(submissions), ({ id, at, overtaken }) => `${id} ${at} ${overtaken}`);
  // A task that was added above them would move the definitions' buttons.
  const tasks = useSteady(
    freshData(approvals),
    ({ attempt, since }) => `${attempt} ${since}`,
    definitions.rows.length > 0,
  );
  const isCurrent = tasks.unshown === 0 && ![...tasks.rows, ...definitions.rows].some(({ isGone }) => isGone);
  function refresh(): void {
    tasks.refresh();
    definitions.refresh();
  }
  const actions = (
    <button type="button" disabled={isCurrent} onClick={refresh}>
      {tasks.unshown > 0 ? `Show ${counted(tasks.unshown, "new task")}` : "Clear the ended"}
    </button>
  );
  return (
    <Page title="Approvals" about="What waits for a person, oldest first." actions={actions}>
      <Card title="Tasks" isFlush>
        <Loaded query={approvals}>
          {() =>
            !approvals.isFetchedAfterMount ? (
              <Waiting />
            ) : tasks.rows.length === 0 ? (
              <Empty
                title={
                  tasks.unshown > 0 ? "New tasks wait. Show them with the button above" : "No task waits for approval"
                }
              >
                A run shows here when it reaches an <code>approval</code> task.
              </Empty>
            ) : (
              <Some>
                {tasks.rows.map(({ key, row, isGone }) => (
                  <Approval key={key} approval={row} isGone={isGone} />
                ))}
              </Some>
            )
          }
        </Loaded>
      </Card>
      {/* Most servers ask for no second person, so an empty list would only puzzle. */}
      {(submissions.error || definitions.rows.length > 0) && (
        <Card title="Definitions" isFlush>
          <Loaded query={submissions}>
            {(waiting) => (
              <Some>
                {definitions.rows.map(({ key, row, isGone }) => (
                  <Submission key={key} submission={row} gone={isGone && fateOf(row, waiting)} />
                ))}
              </Some>
            )}
          </Loaded>
        </Card>
      )}
      <Rejections />
    </Page>
  );
}

function fateOf({ id, kind, name, version, by }: SubmissionJson, waiting: SubmissionJson[]): string {
  const next = waiting.find(
    (other) => other.kind === kind && other.name === name && other.version === version && other.by === by,
  );
  if (!next) return "It was decided or withdrawn meanwhile.";
  return next.id === id ? "What it replaces has changed. See below." : "Its author submitted again. See below.";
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

function Approval({ approval, isGone }: { approval: ApprovalJson; isGone: boolean }): ReactElement {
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
      <AnswerForm run={run} attempt={attempt} fields={fields} isGone={isGone} />
    </article>
  );
}

function cut(text: string): string {
  return text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH)}…` : text;
}

function Submission({ submission, gone }: { submission: SubmissionJson; gone: string | false }): ReactElement {
  const { id, kind, name, version, by, at, overtaken } = submission;
  const url = path`/v1/submissions/${id}`;
  // It is read once, so that the text stays as the approver has read it.
  const texts = useQuery({
    queryKey: [url, at, overtaken],
    queryFn: ({ signal }) => call<SubmissionTexts>("GET", url, undefined, signal),
    staleTime: ({ state }) => (state.data ? "static" : 0),
    gcTime: 0,
  });
  const isPlayable = kind === "flow" && Boolean(texts.data?.current);
  const forecast = useQuery({
    queryKey: [url, at, overtaken, "dry run"],
    queryFn: ({ signal }) => call<Forecast>("GET", `${url}/dry-run`, undefined, signal),
    enabled: isPlayable,
    staleTime: ({ state }) => (state.data ? "static" : 0),
    gcTime: 0,
  });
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
        {overtaken > 0 && (
          <p className="notice warn">
            Another author's change was approved after this was submitted. This one may undo it.
          </p>
        )}
        <Loaded query={texts}>{({ current, submitted }) => <Diff before={current} after={submitted} />}</Loaded>
        {isPlayable && <Loaded query={forecast}>{(found) => <ForecastView forecast={found} />}</Loaded>}
      </div>
      {texts.data && <VerdictForm url={url} seen={{ overtaken }} gone={gone} />}
    </article>
  );
}
