import type { ReactNode } from "react";
import type { RejectionJson } from "../../../src/service/definitions/submissions.ts";
import { useGet } from "../../api/queries.ts";
import { useMay } from "../../api/session.ts";
import { Card } from "../../ui/page.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { When } from "../../ui/time.tsx";

const COLUMNS: Column<RejectionJson>[] = [
  { head: "Definition", cell: ({ name }) => <strong>{name}</strong> },
  { head: "Author", className: "extra", cell: ({ author }) => author },
  { head: "Rejected by", className: "extra", cell: ({ by }) => by },
  { head: "When", className: "extra", cell: ({ at }) => <When at={at} /> },
  { head: "Reason", className: "wide", cell: ({ comment }) => comment ?? <span className="muted">None given</span> },
];

function useRejections(): RejectionJson[] {
  return useGet<RejectionJson[]>(useMay()("define") ? "/v1/rejections" : undefined).data ?? [];
}

export function Rejections(): ReactNode {
  const rejections = useRejections();
  return (
    rejections.length > 0 && (
      <Card title="Rejected definitions" isFlush>
        <Table label="Rejected definitions" rows={rejections} keyOf={({ id }) => id} columns={COLUMNS} />
      </Card>
    )
  );
}

/** What became of a submission that no longer waits, and was not approved. */
export function Refused({ submission }: { submission: string }): ReactNode {
  const rejection = useRejections().find(({ id }) => id === submission);
  if (!rejection) return "This text was rejected, or a newer one took its place.";
  return `This text was rejected by ${rejection.by}${rejection.comment ? `: “${rejection.comment}”` : "."}`;
}
