import type { ReactElement } from "react";
import { Link, Redirect } from "wouter";
import { describeUsage } from "../../../src/engine/usage.ts";
import type { DefinitionJson } from "../../../src/flow/operations/flows.ts";
import type { Why } from "../../../src/service/runs/why/shape.ts";
import { withQuery } from "../../api/client.ts";
import { useGet } from "../../api/queries.ts";
import { useAddressRest } from "../../ui/address.ts";
import { Empty, Problem, Waiting } from "../../ui/feedback.tsx";
import { Card, Page, Tabs } from "../../ui/page.tsx";
import { runHref } from "../../ui/run-link.tsx";
import { Splitter } from "../../ui/splitter.tsx";
import { Badge, Status } from "../../ui/status.tsx";
import { Took, When } from "../../ui/time.tsx";
import { definitionUrl, flowHref, runsHref } from "../flows/links.ts";
import { Controls } from "./controls.tsx";
import { Files } from "./files.tsx";
import { useFresh } from "./fresh.ts";
import { RunGraph } from "./graph.tsx";
import { Log } from "./log.tsx";
import { NewerVersion } from "./newer-version.tsx";
import { TaskPanel } from "./panel.tsx";
import type { Picture } from "./picture.ts";
import { Data, History, Source, Who } from "./records.tsx";
import { usePicture } from "./stream.ts";
import { Timeline } from "./timeline.tsx";
import { useView } from "./view.ts";
import { WhyPanel, WhySentence } from "./why.tsx";
import "./run.css";

const TABS = {
  graph: "Graph",
  timeline: "Timeline",
  log: "Log",
  data: "Data",
  files: "Files",
  history: "History",
  source: "Source",
};
/** What a run waits for also changes outside it, as when a worker begins to poll. */
const WHY_REFRESH_MS = 5000;

export default function Run(): ReactElement {
  const id = useAddressRest();
  return <Followed key={id} id={id} />;
}

function Followed({ id }: { id: string }): ReactElement {
  const { picture, error } = usePicture(id);
  // A key may come to name another run, and the page must stay with this one.
  if (picture && id.includes("/")) return <Redirect replace to={runHref(picture.run.id) + location.search} />;
  if (picture) return <RunPage picture={picture} />;
  return (
    <Page title="Run" up={["/runs", "Runs"]}>
      {error ? <Problem error={error} /> : <Waiting />}
    </Page>
  );
}

function RunPage({ picture }: { picture: Picture }): ReactElement {
  const { run, rows, diagram } = picture;
  const { view, hrefOf } = useView();
  const { data: why } = useFresh<Why>(picture, "why", run.endedAt ? false : WHY_REFRESH_MS);
  const tab = Object.keys(TABS).find((name) => name === view.tab) ?? "graph";
  const row = view.attempt ? rows.find(({ n }) => String(n) === view.attempt) : undefined;
  const node = row ? diagram.nodes[row.node] : diagram.nodes.find(({ id }) => id === view.task);
  const panel = (row || node) && <TaskPanel picture={picture} node={node} row={row} />;
  const splitter = <Splitter name="panel-width" label="Width of the panel" pane="right" />;
  const tabs = Object.entries(TABS).map(([name, label]) => ({
    label,
    isCurrent: name === tab,
    href: hrefOf({ tab: name === "graph" ? undefined : name, status: undefined, page: undefined }),
  }));
  const beside = (
    <span className="row" role="status" aria-label="The run's status">
      <Status status={run.status} />
      {run.lateAt && <Badge tone="warn">late</Badge>}
    </span>
  );
  return (
    <Page
      title={run.flow}
      up={[runsHref({ name: run.flow, dialect: run.dialect }), "Runs"]}
      beside={beside}
      about={<About run={run} />}
      actions={<Controls picture={picture} />}
    >
      <NewerVersion picture={picture} />
      <WhySentence picture={picture} why={why} />
      <Tabs label="Views of the run" tabs={tabs} />
      {tab === "graph" && (
        <div className="run-split">
          <RunGraph picture={picture} task={node?.id} />
          {splitter}
          {panel || <WhyPanel picture={picture} why={why} />}
        </div>
      )}
      {tab === "timeline" && (
        <div className="run-split">
          <Timeline picture={picture} />
          {row && splitter}
          {row && panel}
        </div>
      )}
      {(tab === "graph" || tab === "timeline") && (
        <Splitter name="split-height" label="Height of the view" pane="above" />
      )}
      {tab === "log" && (
        <Card isFlush>
          <Log
            picture={picture}
            empty={
              <Empty title="Nothing has been logged">What commands and workers write shows here as it comes.</Empty>
            }
          />
        </Card>
      )}
      {tab === "data" && <Data picture={picture} />}
      {tab === "files" && <Files picture={picture} />}
      {tab === "history" && <History picture={picture} />}
      {tab === "source" && <Source picture={picture} />}
    </Page>
  );
}

function About({ run }: Pick<Picture, "run">): ReactElement {
  const { id, flow, dialect, version, trigger, startedAt, startedBy, endedAt, parent } = run;
  const { hrefOf } = useView();
  // A run may bring its own definition, or outlast the one that it was started from.
  const registered = useGet<DefinitionJson>(definitionUrl({ name: flow, dialect }), false);
  return (
    <div className="run-about">
      <span>
        Started <When at={startedAt} />
        {startedBy && (
          <>
            {" "}
            by <Who by={startedBy} />
          </>
        )}
      </span>
      <span>
        {endedAt ? "Took" : "Going for"} <Took startedAt={startedAt} endedAt={endedAt} />
      </span>
      <span>Trigger {trigger}</span>
      {run.usage && <span>{describeUsage(run.usage)}</span>}
      {run.key !== undefined && <span className="run-key">Key {run.key}</span>}
      {Object.entries(run.labels ?? {}).map(([name, value]) => (
        <Link key={name} className="run-key" href={withQuery("/runs", { label: `${name}=${value}` })}>
          {name}={value}
        </Link>
      ))}
      {run.date && <span title={`Due at ${run.dueAt}`}>For {run.date}</span>}
      <Link replace href={hrefOf({ tab: "source" })}>
        Version {version}
      </Link>
      {registered.isSuccess && <Link href={flowHref(registered.data)}>Open the flow</Link>}
      {run.rerunOf && <Link href={runHref(run.rerunOf)}>The run that it repeats</Link>}
      {run.acknowledged && (
        <span>
          Acknowledged <When at={run.acknowledged.at} /> by <Who by={run.acknowledged.by} />
        </span>
      )}
      {parent && <Link href={runHref(parent)}>Parent run</Link>}
      <code>{id}</code>
    </div>
  );
}
