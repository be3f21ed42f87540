import type { ReactElement } from "react";
import { Link } from "wouter";
import type { DefinitionPage } from "../../../src/service/definitions/definitions.ts";
import type { Activity } from "../../../src/service/runs/activity.ts";
import type { RunSummary } from "../../../src/service/runs/run-json.ts";
import { type Query, withQuery } from "../../api/client.ts";
import { useGet } from "../../api/queries.ts";
import { useMay } from "../../api/session.ts";
import { useAddressQuery } from "../../ui/address.ts";
import { Loaded, Waiting } from "../../ui/feedback.tsx";
import { Card, Page } from "../../ui/page.tsx";
import { Status, type StatusName } from "../../ui/status.tsx";
import { ActivityChart } from "./activity-chart.tsx";
import { Attention, REFRESH_MS } from "./attention.tsx";
import { Upcoming } from "./upcoming.tsx";
import { Welcome } from "./welcome.tsx";
import "./overview.css";

const DAY = { name: "", label: "24 hours", words: "last 24 hours", stepMs: 3_600_000, steps: 24 };
const SPANS = [
  { name: "hour", label: "1 hour", words: "last hour", stepMs: 120_000, steps: 30 },
  DAY,
  { name: "week", label: "7 days", words: "last 7 days", stepMs: 21_600_000, steps: 28 },
];

export default function Overview(): ReactElement {
  const query = useAddressQuery();
  const span = SPANS.find(({ name }) => name === query.get("span")) ?? DAY;
  const flows = useGet<DefinitionPage>("/v1/definitions?limit=1", REFRESH_MS);
  const hasNoFlow = flows.data?.total === 0;
  // A Conductor run may bring its own definition.
  const runs = useGet<RunSummary[]>(hasNoFlow ? "/v1/runs?limit=1" : undefined);
  const mayDefine = useMay()("define");
  const submissions = useGet<unknown[]>(hasNoFlow && mayDefine ? "/v1/submissions" : undefined);
  if (flows.isLoading || runs.isLoading || submissions.isLoading) {
    return (
      <Page title="Overview">
        <Waiting />
      </Page>
    );
  }
  if (hasNoFlow && runs.data?.length === 0 && !submissions.data?.length) {
    return (
      <Page title="Overview" about="Welcome to Baton. Once flows run, this page shows what needs attention.">
        <Welcome />
      </Page>
    );
  }
  const spans = (
    <nav className="spans" aria-label="Time shown">
      {SPANS.map(({ name, label }) => (
        <Link key={name} href={withQuery("/", { span: name })} replace aria-current={name === span.name}>
          {label}
        </Link>
      ))}
    </nav>
  );
  return (
    <Page title="Overview" actions={spans}>
      <Standing {...span} />
    </Page>
  );
}

function Standing({ words, stepMs, steps }: typeof DAY): ReactElement {
  const activity = useGet<Activity>(withQuery("/v1/activity", { stepMs, steps }), REFRESH_MS);
  const { going, ended, steps: past } = activity.data ?? {};
  const since = past?.[0]?.since;
  return (
    <>
      <div className="tallies">
        <Tally status="running" count={going && (going.running ?? 0)} when="now" />
        <Tally status="paused" count={going && (going.paused ?? 0)} when="now" />
        <Tally status="failed" count={ended && (ended.failed ?? 0)} when={words} query={{ endedSince: since }} />
        <Tally status="succeeded" count={ended && (ended.succeeded ?? 0)} when={words} query={{ endedSince: since }} />
      </div>
      <div className="overview">
        <Attention since={since} />
        <div className="stack">
          <Card title={`Runs started in the ${words}`}>
            <Loaded query={activity}>{(data) => <ActivityChart steps={data.steps} />}</Loaded>
          </Card>
          <Upcoming />
        </div>
      </div>
    </>
  );
}

interface TallyProps {
  status: StatusName;
  count: number | undefined;
  when: string;
  query?: Query;
}

function Tally({ status, count, when, query }: TallyProps): ReactElement {
  return (
    <Link className="card tally" href={withQuery("/runs", { status, ...query })}>
      <strong>{count?.toLocaleString("en") ?? "–"}</strong> <Status status={status} /> <small>{when}</small>
    </Link>
  );
}
