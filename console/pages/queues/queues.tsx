import { CircleCheck, CircleDashed, TriangleAlert } from "lucide-react";
import type { ReactElement } from "react";
import type { QueueJson } from "../../../src/service/workers/queues.ts";
import { call } from "../../api/client.ts";
import { useAction, useGet } from "../../api/queries.ts";
import { useMay } from "../../api/session.ts";
import { Empty, Loaded, Problem } from "../../ui/feedback.tsx";
import { Card, Page } from "../../ui/page.tsx";
import { SINGLE_PRESS } from "../../ui/single-press.ts";
import { Badge, Status } from "../../ui/status.tsx";
import { useSteady } from "../../ui/steady.ts";
import { type Column, Table } from "../../ui/table.tsx";
import { When } from "../../ui/time.tsx";
import { Locks } from "./locks.tsx";

function QueueState({ queue }: { queue: QueueJson }): ReactElement {
  if (queue.paused) return <Status status="paused" />;
  if (queue.workers === "polling" || queue.workers === "busy")
    return (
      <Badge tone="good" icon={CircleCheck}>
        {queue.workers === "busy" ? "workers busy" : "polled"}
      </Badge>
    );
  return queue.depth > 0 ? (
    <Badge tone="bad" icon={TriangleAlert}>
      {queue.workers === "keyless" ? "workers lack a key" : "nobody polls"}
    </Badge>
  ) : (
    <Badge icon={CircleDashed}>idle</Badge>
  );
}

export default function Queues(): ReactElement {
  const queues = useGet<QueueJson[]>("/v1/queues");
  const live = new Map(queues.data?.map((queue) => [queue.name, queue]));
  // The server stops listing a queue once it is empty, not paused and not polled.
  const rows = useSteady(queues.data, ({ name }) => name).rows.map(
    ({ key, row }): QueueJson => live.get(key) ?? { ...row, depth: 0, oldestAt: null, paused: false, workers: "none" },
  );
  const mayOperate = useMay()("operate");
  const toggle = useAction(({ name, paused }: QueueJson) =>
    call("POST", `/v1/queues/${paused ? "resume" : "pause"}`, { name }),
  );
  const columns: Column<QueueJson>[] = [
    { head: "Queue", className: "wide", cell: ({ name }) => <strong>{name}</strong> },
    { head: "State", cell: (queue) => <QueueState queue={queue} /> },
    { head: "Waiting", className: "end", cell: ({ depth }) => depth.toLocaleString("en") },
    { head: "Oldest came", className: "extra", cell: ({ oldestAt }) => oldestAt && <When at={oldestAt} /> },
    { head: "Last poll", className: "extra", cell: ({ lastPollAt }) => <When at={lastPollAt} /> },
    { head: "By worker", className: "extra", cell: ({ lastWorker }) => lastWorker },
    {
      head: "Actions",
      isQuiet: true,
      className: "end",
      cell(queue) {
        const label = queue.paused ? "Resume" : "Pause";
        return (
          mayOperate && (
            <button
              type="button"
              className="small"
              aria-label={`${label} ${queue.name}`}
              onClick={() => toggle.mutate(queue)}
              {...SINGLE_PRESS}
            >
              {label}
            </button>
          )
        );
      },
    },
  ];
  return (
    <Page title="Queues" about="Tasks wait here until a worker polls for them.">
      <Problem error={toggle.error} />
      <Card isFlush>
        <Loaded query={queues}>
          {() =>
            rows.length > 0 ? (
              <Table label="Queues" rows={rows} keyOf={({ name }) => name} columns={columns} />
            ) : (
              <Empty title="No queues">A queue shows here once it has a task or a worker polls it.</Empty>
            )
          }
        </Loaded>
      </Card>
      <Locks />
    </Page>
  );
}
