import type { ReactElement } from "react";
import { Link } from "wouter";
import { parseAttemptId } from "../../../src/engine/ids.ts";
import { type Json, stringifyJson } from "../../../src/expressions/json.ts";
import type { RunData } from "../../../src/service/runs/get.ts";
import type { HistoryEntry } from "../../../src/service/runs/history.ts";
import { useGet } from "../../api/queries.ts";
import { Loaded } from "../../ui/feedback.tsx";
import { Card } from "../../ui/page.tsx";
import { attemptHref, shortId } from "../../ui/run-link.tsx";
import { Table } from "../../ui/table.tsx";
import { exactTime } from "../../ui/time.tsx";
import { useFresh } from "./fresh.ts";
import { MaskedNote } from "./masked-note.tsx";
import { Payload } from "./payload.tsx";
import { isFlow, type Picture } from "./picture.ts";

// The tabs that show what is kept about the run as a whole.

export function Data({ picture }: { picture: Picture }): ReactElement {
  return (
    <Loaded query={useFresh<RunData>(picture, "data")}>
      {({ input, vars, output, masked }) => (
        <div className="card run-data">
          <Payload title="Input" value={input} />
          <Payload title="Variables" value={vars} />
          <Payload title="Output" value={output} />
          <MaskedNote masked={masked} />
        </div>
      )}
    </Loaded>
  );
}

/** A run that was called is started by an attempt of its caller. */
export function Who({ by }: { by: string }): ReactElement {
  const caller = parseAttemptId(by);
  return caller ? <Link href={attemptHref(by)}>the run {shortId(caller.run)}</Link> : <span>{by}</span>;
}

export function History({ picture }: { picture: Picture }): ReactElement {
  return (
    <Loaded query={useFresh<HistoryEntry[]>(picture, "history")}>
      {(entries) => (
        <Card isFlush>
          <Table
            label="Who did what"
            rows={entries.map((entry, index) => ({ ...entry, index }))}
            keyOf={({ index }) => String(index)}
            columns={[
              { head: "When", cell: ({ at }) => exactTime(at) },
              { head: "Who", cell: ({ by }) => by && <Who by={by} /> },
              {
                head: "What",
                cell: ({ action, task, item }) =>
                  [action, task, item !== null && `(item ${item})`].filter(Boolean).join(" "),
              },
              { head: "Note", className: "wide", cell: ({ note }) => note },
            ]}
          />
        </Card>
      )}
    </Loaded>
  );
}

export function Source({ picture }: { picture: Picture }): ReactElement {
  const { id, version } = picture.run;
  const url = isFlow(picture) ? `/v1/runs/${id}/source` : `/api/workflow/${id}?includeTasks=false`;
  return (
    <Loaded query={useGet<{ source?: string; workflowDefinition?: Json }>(url, false)}>
      {({ source, workflowDefinition }) => (
        <Card title={`Version ${version}, as this run keeps it`}>
          <pre>{source ?? stringifyJson(workflowDefinition, 2)}</pre>
        </Card>
      )}
    </Loaded>
  );
}
