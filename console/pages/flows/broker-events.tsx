// Conductor's event handlers on brokers. Their triggers belong to no definition, and may start none.
import type { ReactElement, ReactNode } from "react";
import { Link } from "wouter";
import type { TriggerJson, TriggerRecord } from "../../../src/service/triggers/trigger-json.ts";
import { path, withQuery } from "../../api/client.ts";
import { useGet } from "../../api/queries.ts";
import { Empty, Loaded } from "../../ui/feedback.tsx";
import { Card, Page } from "../../ui/page.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { flowHref, YAML } from "./links.ts";
import { TriggerCard } from "./triggers.tsx";

/** What the API gives as their flow. */
export const EVENTS_OWNER = "conductor/events";
const TITLE = "Conductor's events on brokers";
const LIST = withQuery("/v1/triggers", { flow: EVENTS_OWNER });
const COLUMNS: Column<TriggerJson>[] = [
  {
    head: "Event",
    cell: ({ trigger }) => <Link href={flowHref({ name: EVENTS_OWNER, dialect: YAML })}>{trigger}</Link>,
  },
  { head: "State", className: "wide", cell: ({ enabled, problem, when }) => (enabled ? (problem ?? when) : "Off") },
];

export function BrokerEventList(): ReactNode {
  const { data: rows = [] } = useGet<TriggerJson[]>(LIST);
  if (rows.length === 0) return null;
  return (
    <Card title={TITLE} isFlush>
      <Table label="Events and their states" rows={rows} keyOf={({ trigger }) => trigger} columns={COLUMNS} />
    </Card>
  );
}

export function BrokerEvents(): ReactElement {
  return (
    <Page title={TITLE} up={["/flows", "Flows"]}>
      <Loaded query={useGet<TriggerJson[]>(LIST)}>
        {(rows) => (
          <>
            {rows.length === 0 && <Empty title="No active handler reads a broker" />}
            {rows.map(({ trigger }) => (
              <EventCard key={trigger} event={trigger} />
            ))}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function EventCard({ event }: { event: string }): ReactElement {
  const read = useGet<TriggerRecord>(path`/v1/triggers/${EVENTS_OWNER}/${event}`);
  return <Loaded query={read}>{(shown) => <TriggerCard {...shown} dialect="conductor" />}</Loaded>;
}
