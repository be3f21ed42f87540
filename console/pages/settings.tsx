import type { ReactElement } from "react";
import type { SettingJson } from "../../src/service/settings/settings.ts";
import { call, path, withQuery } from "../api/client.ts";
import { useGet } from "../api/queries.ts";
import { useMay } from "../api/session.ts";
import { ActionButton } from "../ui/action-button.tsx";
import { Empty, Loaded } from "../ui/feedback.tsx";
import { Field } from "../ui/form.tsx";
import { Card, Page } from "../ui/page.tsx";
import { SET_COLUMN } from "../ui/set-column.tsx";
import { type Column, Table } from "../ui/table.tsx";

function store(name = "", value = "", setAt?: string): Promise<unknown> {
  return call("PUT", path`/v1/settings/${name}`, { value, setAt });
}

function Value({ value }: { value?: string }): ReactElement {
  return (
    <Field label="Value" hint="Runs that have started keep the value that they had.">
      <textarea name="value" className="mono" rows={3} defaultValue={value} spellCheck={false} />
    </Field>
  );
}

function Manage({ name, value, setAt }: { name: string; value: string; setAt: string }): ReactElement {
  const remove = (): Promise<unknown> => call("DELETE", withQuery(path`/v1/settings/${name}`, { setAt }));
  return (
    <div className="row end tight">
      <ActionButton label="Change" title={`Change ${name}`} act={(fields) => store(name, fields.value, setAt)}>
        <Value value={value} />
      </ActionButton>
      <ActionButton label="Delete" title={`Delete ${name}`} isDangerous act={remove}>
        <p>Flows that name it will no longer start.</p>
      </ActionButton>
    </div>
  );
}

export default function Settings(): ReactElement {
  const settings = useGet<SettingJson[]>("/v1/settings");
  const isAdmin = useMay()("administer");
  const columns: Column<SettingJson>[] = [
    { head: "Name", cell: ({ name }) => <strong className="mono">{name}</strong> },
    { head: "Value", className: "wide", cell: ({ value }) => <span className="mono clip">{value}</span> },
    SET_COLUMN,
    { head: "Actions", isQuiet: true, cell: (row) => isAdmin && row.setAt && <Manage {...row} setAt={row.setAt} /> },
  ];
  const add = (
    <ActionButton
      label="New setting"
      title="New setting"
      confirm="Store"
      className="primary"
      act={({ name, value }) => store(name, value)}
    >
      <Field label="Name" hint="A stored setting of the same name is replaced.">
        <input name="name" required />
      </Field>
      <Value />
    </ActionButton>
  );
  return (
    <Page title="Settings" about="A flow reads one as settings.NAME. It is not secret." actions={isAdmin && add}>
      <Card isFlush>
        <Loaded query={settings}>
          {(rows) =>
            rows.length > 0 ? (
              <Table label="Settings" rows={rows} keyOf={({ name }) => name} columns={columns} />
            ) : (
              <Empty title="No settings">Keep here what differs between installations, such as a host's name.</Empty>
            )
          }
        </Loaded>
      </Card>
    </Page>
  );
}
