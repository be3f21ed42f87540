import { TriangleAlert } from "lucide-react";
import type { ReactElement } from "react";
import type { SecretJson } from "../../src/service/secrets/secrets.ts";
import { call, path, withQuery } from "../api/client.ts";
import { useGet } from "../api/queries.ts";
import { useMay } from "../api/session.ts";
import { ActionButton } from "../ui/action-button.tsx";
import { counted } from "../ui/counted.ts";
import { Empty, Loaded } from "../ui/feedback.tsx";
import { Field } from "../ui/form.tsx";
import { Card, Page } from "../ui/page.tsx";
import { SET_COLUMN } from "../ui/set-column.tsx";
import { Badge } from "../ui/status.tsx";
import { type Column, Table } from "../ui/table.tsx";

/** As `baton secrets set` does, it drops the line break that comes along with a pasted value. */
function store(name = "", value = "", setAt?: string): Promise<unknown> {
  return call("PUT", path`/v1/secrets/${name}`, { value: value.replace(/\r?\n$/, ""), setAt });
}

const VALUE = (
  <Field label="Value" hint="It is stored encrypted, and nothing gives it back.">
    <textarea name="value" className="mono" rows={3} required autoComplete="off" spellCheck={false} />
  </Field>
);

function Manage({ name, setAt }: { name: string; setAt: string | undefined }): ReactElement {
  return (
    <div className="row end tight">
      <ActionButton label="Replace" title={`Replace ${name}`} act={({ value }) => store(name, value, setAt)}>
        {VALUE}
      </ActionButton>
      <ActionButton
        label="Delete"
        title={`Delete ${name}`}
        isDangerous
        act={() => call("DELETE", withQuery(path`/v1/secrets/${name}`, { setAt }))}
      >
        <p>Tasks that use it will no longer get it.</p>
      </ActionButton>
    </div>
  );
}

export default function Secrets(): ReactElement {
  const secrets = useGet<SecretJson[]>("/v1/secrets");
  const isAdmin = useMay()("administer");
  const columns: Column<SecretJson>[] = [
    {
      head: "Name",
      className: "wide",
      cell: ({ name, usable, waiting }) => (
        <div className="row">
          <strong className="mono">{name}</strong>
          {!usable && (
            <Badge tone="bad" icon={TriangleAlert}>
              stored under another key
            </Badge>
          )}
          {waiting !== undefined && (
            <Badge tone="bad" icon={TriangleAlert}>
              {counted(waiting, "notification")} waiting
            </Badge>
          )}
        </div>
      ),
    },
    SET_COLUMN,
    {
      head: "Actions",
      isQuiet: true,
      cell: ({ name, source, setAt }) =>
        isAdmin && source === "store" && <Manage name={name} setAt={setAt ?? undefined} />,
    },
  ];
  const add = (
    <ActionButton
      label="New secret"
      title="New secret"
      confirm="Store"
      className="primary"
      act={({ name, value }) => store(name, value)}
    >
      <Field label="Name" hint="A stored secret of the same name is replaced.">
        <input name="name" required />
      </Field>
      {VALUE}
    </ActionButton>
  );
  return (
    <Page
      title="Secrets"
      about={
        <>
          A flow uses one as <code>secrets.NAME</code>. It is masked in logs and outputs.
        </>
      }
      actions={isAdmin && add}
    >
      <Card isFlush>
        <Loaded query={secrets}>
          {(rows) =>
            rows.length > 0 ? (
              <Table label="Secrets" rows={rows} keyOf={({ name, source }) => `${source} ${name}`} columns={columns} />
            ) : (
              <Empty title="No secrets">Keep passwords and tokens here, and out of your flows.</Empty>
            )
          }
        </Loaded>
      </Card>
    </Page>
  );
}
