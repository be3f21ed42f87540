import { Pencil, Play, Trash2 } from "lucide-react";
import { type ReactElement, useState } from "react";
import { Link } from "wouter";
import type { DefinitionJson } from "../../../src/flow/operations/flows.ts";
import { useGet } from "../../api/queries.ts";
import { useMay } from "../../api/session.ts";
import { useAddressName, useAddressQuery } from "../../ui/address.ts";
import { Loaded } from "../../ui/feedback.tsx";
import { Page, Tabs } from "../../ui/page.tsx";
import { Badge } from "../../ui/status.tsx";
import { BrokerEvents, EVENTS_OWNER } from "./broker-events.tsx";
import { DeleteFlow, Restoring } from "./changes.tsx";
import { DialectBadge } from "./dialect-badge.tsx";
import { definitionUrl, designerHref, flowHref } from "./links.ts";
import { OlderRuns } from "./older-runs.tsx";
import { Source } from "./source.tsx";
import { StartFlow } from "./start-flow.tsx";
import { StartWorkflow } from "./start-workflow.tsx";
import { Summary } from "./summary.tsx";
import { Triggers } from "./triggers.tsx";
import { Versions } from "./versions.tsx";
import "./flows.css";

const REFRESH_MS = 10_000;
const GRAPH = { name: "", label: "Graph and runs", View: Summary };
const TABS = [
  GRAPH,
  { name: "source", label: "Source", View: Source },
  { name: "versions", label: "Versions", View: Versions },
  { name: "triggers", label: "Triggers", View: Triggers },
];

export default function Flow(): ReactElement {
  const name = useAddressName() ?? "";
  return name === EVENTS_OWNER ? <BrokerEvents /> : <Definition name={name} />;
}

function Definition({ name }: { name: string }): ReactElement {
  const [query, may] = [useAddressQuery(), useMay()];
  const version = query.get("version") ?? undefined;
  const read = useGet<DefinitionJson>(
    definitionUrl({ name, dialect: query.get("dialect") ?? "" }, version),
    REFRESH_MS,
  );
  const [isStarting, setStarting] = useState(false);
  const [isDeleting, setDeleting] = useState(false);
  const tab = TABS.find((each) => each.name === query.get("tab")) ?? GRAPH;
  const flow = read.data;

  const beside = flow && (
    <>
      <Badge>Version {flow.version}</Badge>
      <DialectBadge dialect={flow.dialect} />
    </>
  );
  const actions = flow && (
    <>
      {may("define") && (
        <button type="button" onClick={() => setDeleting(true)}>
          <Trash2 aria-hidden /> Delete…
        </button>
      )}
      {may("define") && (
        <Link
          className="button"
          href={designerHref(flow, flow.version === flow.versions.at(-1) ? undefined : flow.version)}
        >
          <Pencil aria-hidden /> Edit
        </Link>
      )}
      {may("operate") && (
        <button type="button" className="primary" onClick={() => setStarting(true)}>
          <Play aria-hidden /> Start
        </button>
      )}
    </>
  );
  return (
    <Page title={name} up={["/flows", "Flows"]} beside={beside} about={flow?.description} actions={actions}>
      <Loaded query={read}>
        {(shown) => (
          <>
            {shown.version !== shown.versions.at(-1) && (
              <div className="notice warn">
                <span>
                  This is an older version.{" "}
                  <Link href={flowHref(shown, { tab: tab.name })}>Show version {shown.versions.at(-1)}</Link>
                </span>
                {may("define") && tab.View !== Versions && <Restoring versions={[shown]} />}
              </div>
            )}
            <OlderRuns flow={shown} latest={shown.versions.at(-1) ?? shown.version} />
            <Tabs
              label="Views"
              tabs={TABS.map((each) => ({
                href: flowHref(shown, { version, tab: each.name }),
                label: each.label,
                isCurrent: each === tab,
              }))}
            />
            <tab.View
              key={flowHref(shown, { version: tab.View === Versions ? version : shown.version })}
              flow={shown}
            />
            {isDeleting && <DeleteFlow flow={shown} onClose={() => setDeleting(false)} />}
            {isStarting &&
              (shown.latest ? (
                <StartFlow flow={shown.latest} onClose={() => setStarting(false)} />
              ) : (
                <StartWorkflow flow={shown} onClose={() => setStarting(false)} />
              ))}
          </>
        )}
      </Loaded>
    </Page>
  );
}
