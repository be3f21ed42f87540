import type { ReactElement } from "react";
import { Link } from "wouter";
import type { DefinitionJson } from "../../../src/flow/operations/flows.ts";
import type { RunSummary } from "../../../src/service/runs/run-json.ts";
import { withQuery } from "../../api/client.ts";
import { useGet } from "../../api/queries.ts";
import { DiagramView } from "../../graph/diagram-view.tsx";
import { Empty, Loaded } from "../../ui/feedback.tsx";
import { Card } from "../../ui/page.tsx";
import { RunTable } from "../runs/run-table.tsx";
import { Durations } from "./durations.tsx";
import { runsHref } from "./links.ts";

const RUNS_SHOWN = 10;

export function Summary({ flow }: { flow: DefinitionJson }): ReactElement {
  const { name, dialect, diagram } = flow;
  const recent = useGet<RunSummary[]>(withQuery("/v1/runs", { flow: name, dialect, limit: RUNS_SHOWN }));
  return (
    <>
      <Card isFlush>
        <div className="flow-graph">
          <DiagramView diagram={diagram} label={`The graph of ${name}`} />
        </div>
      </Card>
      <Durations flow={flow} />
      <Card title="Recent runs" isFlush actions={<Link href={runsHref(flow)}>All its runs</Link>}>
        <Loaded query={recent}>
          {(runs) => (runs.length > 0 ? <RunTable runs={runs} isOfOneFlow /> : <Empty title="It has not run yet" />)}
        </Loaded>
      </Card>
    </>
  );
}
