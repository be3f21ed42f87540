import type { ReactElement } from "react";
import { consoleBase, DEFAULT_NAMESPACE, NAMESPACE_RULE } from "../../src/engine/namespace.ts";
import type { NamespaceJson } from "../../src/service/namespaces/namespaces.ts";
import { call, path } from "../api/client.ts";
import { NAMESPACE } from "../api/namespace.ts";
import { useGet } from "../api/queries.ts";
import { NAMESPACES, useAdministersServer } from "../api/session.ts";
import { ActionButton } from "../ui/action-button.tsx";
import { Loaded } from "../ui/feedback.tsx";
import { Field } from "../ui/form.tsx";
import { Card, Page } from "../ui/page.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { When } from "../ui/time.tsx";

const TRUST = "Its authors can then run commands on the server, and so are as trusted as the server's admins.";

function NewNamespace(): ReactElement {
  return (
    <ActionButton
      label="New namespace"
      title="New namespace"
      confirm="Make the namespace"
      className="primary"
      act={({ name }) => call("POST", NAMESPACES, { name })}
    >
      <Field label="Name" hint={`It has ${NAMESPACE_RULE}.`}>
        <input name="name" required />
      </Field>
    </ActionButton>
  );
}

async function remove(name: string): Promise<void> {
  await call("DELETE", path`/v1/namespaces/${name}`);
  if (name === NAMESPACE) location.assign("/namespaces");
}

function Actions({ name, allowServer }: NamespaceJson): ReactElement {
  const verb = allowServer ? "Deny" : "Allow";
  return (
    <div className="row end">
      <ActionButton
        label={`${verb} the host`}
        title={`${verb} the host to ${name}`}
        isDangerous={!allowServer}
        act={() => call("PUT", path`/v1/namespaces/${name}`, { allowServer: !allowServer })}
      >
        <p>{allowServer ? "Its tasks that need the server's host fail from now on." : TRUST}</p>
      </ActionButton>
      <ActionButton label="Delete" title={`Delete ${name}`} isDangerous act={() => remove(name)}>
        <p>Its flows, runs, secrets, keys, agents and audit are all deleted. This cannot be undone.</p>
      </ActionButton>
    </div>
  );
}

const COLUMNS: Column<NamespaceJson>[] = [
  { head: "Name", className: "wide", cell: ({ name }) => <a href={`${consoleBase(name)}/`}>{name}</a> },
  { head: "The server's host", cell: ({ allowServer }) => (allowServer ? "Allowed" : "Not allowed") },
  { head: "Made", className: "extra", cell: ({ createdAt }) => createdAt && <When at={createdAt} /> },
];
const ACTIONS: Column<NamespaceJson> = {
  head: "Actions",
  isQuiet: true,
  className: "end",
  cell: (namespace) => namespace.name !== DEFAULT_NAMESPACE && <Actions {...namespace} />,
};

export default function Namespaces(): ReactElement {
  const namespaces = useGet<NamespaceJson[]>(NAMESPACES);
  const mayManage = useAdministersServer();
  const columns = mayManage ? [...COLUMNS, ACTIONS] : COLUMNS;
  return (
    <Page
      title="Namespaces"
      about="Each has its own flows, runs, queues, secrets, keys and agents."
      actions={mayManage && <NewNamespace />}
    >
      <Card isFlush>
        <Loaded query={namespaces}>
          {(rows) => <Table label="Namespaces" rows={rows} keyOf={({ name }) => name} columns={columns} />}
        </Loaded>
      </Card>
    </Page>
  );
}
