import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ClipboardPaste, Plus } from "lucide-react";
import { type ReactElement, useState } from "react";
import { Link, useLocation } from "wouter";
import type { DefinitionPage } from "../../../src/service/definitions/definitions.ts";
import { call, withQuery } from "../../api/client.ts";
import { useMay } from "../../api/session.ts";
import { useAddressQuery } from "../../ui/address.ts";
import { counted } from "../../ui/counted.ts";
import { Empty, Loaded } from "../../ui/feedback.tsx";
import { Card, Page } from "../../ui/page.tsx";
import { Pager } from "../../ui/pager.tsx";
import { runHref } from "../../ui/run-link.tsx";
import { Status } from "../../ui/status.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { When } from "../../ui/time.tsx";
import { BrokerEventList } from "./broker-events.tsx";
import { DeletedFlows } from "./deleted.tsx";
import { DialectBadge } from "./dialect-badge.tsx";
import { flowHref, runsHref } from "./links.ts";
import { PasteDefinition } from "./paste.tsx";
import "./flows.css";

type Listed = DefinitionPage["definitions"][number];

const PAGE_SIZE = 50;
const RUNS_SHOWN = 10;
const REFRESH_MS = 5000;

const COLUMNS: Column<Listed>[] = [
  {
    head: "Flow",
    className: "wide",
    cell: (flow) => (
      <>
        <Link className="flow-name" href={flowHref(flow)}>
          {flow.name}
        </Link>{" "}
        <DialectBadge dialect={flow.dialect} />
        <div className="flow-about muted">{flow.description}</div>
      </>
    ),
  },
  { head: "Version", className: "end extra", cell: ({ version }) => version },
  {
    head: `Last ${RUNS_SHOWN} runs`,
    className: "extra",
    cell: ({ name, dialect, runs }) =>
      runs.length > 0 && (
        <Link className="flow-runs" href={runsHref({ name, dialect })}>
          {[...new Set(runs.map(({ status }) => status))].sort().map((status) => (
            <Status key={status} status={status} count={runs.filter((run) => run.status === status).length} />
          ))}
        </Link>
      ),
  },
  {
    head: "Last run",
    cell: ({ runs: [last] }) =>
      last ? (
        <Link className="flow-runs" href={runHref(last.id)}>
          <Status status={last.status} /> <When at={last.startedAt} />
        </Link>
      ) : (
        <When at={null} />
      ),
  },
];

export default function Flows(): ReactElement {
  const [query, [, navigate], mayDefine] = [useAddressQuery(), useLocation(), useMay()("define")];
  const [text, offset] = [query.get("text") ?? "", Number(query.get("offset")) || 0];
  const url = withQuery("/v1/definitions", { text, offset, limit: PAGE_SIZE, runs: RUNS_SHOWN });
  const page = useQuery({
    queryKey: [url],
    queryFn: ({ signal }) => call<DefinitionPage>("GET", url, undefined, signal),
    refetchInterval: REFRESH_MS,
    // The list would blink at each key that is typed.
    placeholderData: keepPreviousData,
  });
  const total = page.data?.total ?? 0;
  const hrefAt = (first: number): string => withQuery("/flows", { text, offset: first });
  const [isPasting, setPasting] = useState(false);
  const create = (
    <>
      <button type="button" onClick={() => setPasting(true)}>
        <ClipboardPaste aria-hidden /> Paste a definition
      </button>
      <Link className="button primary" href="/designer">
        <Plus aria-hidden /> New flow
      </Link>
    </>
  );

  function body({ definitions }: DefinitionPage): ReactElement {
    if (definitions.length > 0)
      return <Table label="Flows" rows={definitions} keyOf={(flow) => flowHref(flow)} columns={COLUMNS} />;
    if (text || offset) return <Empty title="No flow matches" />;
    return (
      <Empty title="There are no flows yet">
        Save one in the designer or with <code>baton apply FILE</code>, or register a Conductor definition.
      </Empty>
    );
  }

  return (
    <Page title="Flows" actions={mayDefine && create}>
      <input
        type="search"
        aria-label="Search"
        placeholder="Search names and descriptions"
        value={text}
        onChange={({ target }) => navigate(withQuery("/flows", { text: target.value }), { replace: true })}
      />
      {isPasting && <PasteDefinition onClose={() => setPasting(false)} />}
      <Card isFlush>
        <Loaded query={page}>{body}</Loaded>
      </Card>
      {total > 0 && (
        <Pager
          back={offset > 0 && { label: "Previous", href: hrefAt(Math.max(0, offset - PAGE_SIZE)) }}
          onward={offset + PAGE_SIZE < total && { label: "Next", href: hrefAt(offset + PAGE_SIZE) }}
        >
          <span className="muted" role="status">
            {total > PAGE_SIZE && `${offset + 1} to ${Math.min(total, offset + PAGE_SIZE)} of `}
            {counted(total, "flow")}
          </span>
        </Pager>
      )}
      {!text && <BrokerEventList />}
      {mayDefine && !text && <DeletedFlows />}
    </Page>
  );
}
