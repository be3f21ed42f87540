import type { ReactElement } from "react";
import { Link, useLocation } from "wouter";
import type { AuditJson } from "../../src/service/audit/audit.ts";
import { withQuery } from "../api/client.ts";
import { useGet } from "../api/queries.ts";
import { useAddressQuery } from "../ui/address.ts";
import { Empty, Loaded } from "../ui/feedback.tsx";
import { Field, submitted } from "../ui/form.tsx";
import { Card, Page } from "../ui/page.tsx";
import { Pager } from "../ui/pager.tsx";
import { runHref } from "../ui/run-link.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { exactTime } from "../ui/time.tsx";
import { Total } from "../ui/total.tsx";

const PAGE_SIZE = 50;
const FILTERS = [
  ["by", "Who", "A key's name"],
  ["action", "Action", "run, or run.cancel"],
  ["target", "Target", "A flow, key or agent"],
] as const;

const COLUMNS: Column<AuditJson>[] = [
  { head: "When", cell: ({ at }) => <time dateTime={at}>{exactTime(at)}</time> },
  { head: "Who", cell: ({ by, via }) => <strong>{via ? `${by} via ${via}` : by}</strong> },
  { head: "Action", cell: ({ action }) => <code>{action}</code> },
  { head: "Target", cell: ({ target, run }) => (run ? <Link href={runHref(run)}>{target}</Link> : target) },
  { head: "Detail", className: "wide", cell: ({ detail }) => detail },
];

export default function Audit(): ReactElement {
  const [search, [, navigate]] = [useAddressQuery(), useLocation()];
  const { before, ...filter } = Object.fromEntries(search);
  const entries = useGet<AuditJson[]>(withQuery("/v1/audit", { ...filter, before, limit: PAGE_SIZE }));
  const last = entries.data?.[PAGE_SIZE - 1];
  return (
    <Page title="Audit" about="Who changed, started, canceled, approved or signed in, newest first.">
      <form className="row bottom" onSubmit={submitted((fields) => navigate(withQuery("/audit", fields)))}>
        {FILTERS.map(([name, label, placeholder]) => (
          <Field key={name} label={label}>
            <input key={filter[name]} name={name} defaultValue={filter[name]} placeholder={placeholder} />
          </Field>
        ))}
        <button type="submit">Filter</button>
      </form>
      <Card isFlush>
        <Loaded query={entries}>
          {(rows) =>
            rows.length > 0 ? (
              <Table label="Entries" rows={rows} keyOf={({ id }) => id} columns={COLUMNS} />
            ) : (
              <Empty title="No entries match" />
            )
          }
        </Loaded>
      </Card>
      <Pager
        back={Boolean(before) && { label: "Newest", href: withQuery("/audit", filter) }}
        onward={last !== undefined && { label: "Older", href: withQuery("/audit", { ...filter, before: last.id }) }}
      >
        {entries.data && entries.data.length > 0 && (
          <Total
            shown={entries.data.length}
            url={last || before ? withQuery("/v1/audit/count", filter) : undefined}
            isLive
            nouns={["entry", "entries"]}
          />
        )}
      </Pager>
    </Page>
  );
}
