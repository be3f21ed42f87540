import { type ReactElement, type ReactNode, useState } from "react";
import { useLocation } from "wouter";
import type { RestorableFlow } from "../../../src/flow/operations/flow-versions.ts";
import type { AppliedFlow } from "../../../src/flow/operations/flows.ts";
import { call, path } from "../../api/client.ts";
import { useAction, useGet } from "../../api/queries.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Card } from "../../ui/page.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { flowHref, YAML } from "./links.ts";

function RestoreFlow({ flow: { name, version }, onClose }: { flow: RestorableFlow; onClose(): void }): ReactElement {
  const [, navigate] = useLocation();
  const restore = useAction(async () => {
    const saved = await call<AppliedFlow>("POST", path`/v1/flows/${name}/restore`, { version, replaces: 0 });
    if (!saved.submission) navigate(flowHref({ name, dialect: YAML }));
    return saved;
  });
  return (
    <Dialog
      title={`Restore ${name}`}
      action={restore.data ? undefined : { label: "Restore", onSubmit: () => restore.mutate() }}
      state={restore}
      onClose={onClose}
    >
      {restore.data?.submission ? (
        <p role="status">It was sent for approval, and runs only once another author approves it.</p>
      ) : (
        <p>It comes back as it was in version {version}, with its triggers.</p>
      )}
    </Dialog>
  );
}

export function DeletedFlows(): ReactNode {
  const { data: rows = [] } = useGet<RestorableFlow[]>("/v1/deleted-flows");
  const [chosen, setChosen] = useState<RestorableFlow>();
  const columns: Column<RestorableFlow>[] = [
    { head: "Flow", className: "wide", cell: ({ name }) => name },
    { head: "Last version", className: "end extra", cell: ({ version }) => version },
    {
      head: "Actions",
      isQuiet: true,
      className: "end",
      cell: (flow) => (
        <button type="button" className="small" aria-label={`Restore ${flow.name}`} onClick={() => setChosen(flow)}>
          Restore…
        </button>
      ),
    },
  ];
  return (
    <>
      {rows.length > 0 && (
        <Card title="Deleted flows" isFlush>
          <Table label="Deleted flows and their versions" rows={rows} keyOf={({ name }) => name} columns={columns} />
        </Card>
      )}
      {chosen && <RestoreFlow flow={chosen} onClose={() => setChosen(undefined)} />}
    </>
  );
}
