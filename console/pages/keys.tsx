import { Ban, CircleCheck, Clock } from "lucide-react";
import type { ReactElement } from "react";
import type { CreatedKey, KeyJson } from "../../src/service/keys/keys.ts";
import { call } from "../api/client.ts";
import { useGet } from "../api/queries.ts";
import { ActionButton } from "../ui/action-button.tsx";
import { Loaded } from "../ui/feedback.tsx";
import { Field, type Fields, wordsIn } from "../ui/form.tsx";
import { Card, Page } from "../ui/page.tsx";
import { ShownOnce } from "../ui/shown-once.tsx";
import { Badge } from "../ui/status.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { When } from "../ui/time.tsx";

const DAY_MS = 86_400_000;
const ROLES = {
  viewer: "reads flows and runs",
  operator: "also starts, cancels, retries and approves",
  author: "also saves flows, and so can run any command",
  admin: "also manages keys, secrets and agents",
  worker: "only polls queues and answers their tasks",
};
const LOOKS = { valid: { tone: "good", icon: CircleCheck }, expired: { icon: Clock }, revoked: { icon: Ban } } as const;

function create({ name, role = "", more, flows, queues, days }: Fields): Promise<CreatedKey> {
  const patterns = (text = ""): string[] | undefined =>
    text.trim() ? text.split(",").map((pattern) => pattern.trim()) : undefined;
  const expiresInMs = days ? Number(days) * DAY_MS : undefined;
  return call("POST", "/v1/keys", {
    name,
    roles: [role, ...wordsIn(more)],
    flows: patterns(flows),
    queues: patterns(queues),
    expiresInMs,
  });
}

function NewKey(): ReactElement {
  return (
    <ActionButton
      label="New key"
      title="New key"
      confirm="Make the key"
      className="primary"
      act={create}
      tell={({ name, key }) => (
        <ShownOnce label={`The key of ${name}`} value={key} hint="Copy it now. It cannot be shown again." />
      )}
    >
      <Field label="Name" hint="Of the person or program. The audit shows it.">
        <input name="name" required />
      </Field>
      <Field label="Role">
        <select name="role">
          {Object.entries(ROLES).map(([role, may]) => (
            <option key={role} value={role}>
              {role}: {may}
            </option>
          ))}
        </select>
      </Field>
      <Field label="More roles" hint="Also names of your own, which an approval can ask for.">
        <input name="more" />
      </Field>
      <Field label="Only these flows" hint="Names with commas between, in which * is any text.">
        <input name="flows" placeholder="All" />
      </Field>
      <Field label="Only these queues">
        <input name="queues" placeholder="All" />
      </Field>
      <Field label="Days until it expires">
        <input name="days" type="number" min={1} placeholder="Never" />
      </Field>
    </ActionButton>
  );
}

function reachOf({ flows, queues }: KeyJson): string {
  return [flows && `flows ${flows.join(", ")}`, queues && `queues ${queues.join(", ")}`].filter(Boolean).join("; ");
}

const COLUMNS: Column<KeyJson>[] = [
  { head: "Name", className: "wide", cell: ({ name }) => <strong>{name}</strong> },
  { head: "State", cell: ({ state }) => <Badge {...LOOKS[state]}>{state}</Badge> },
  { head: "Roles", className: "extra", cell: ({ roles }) => roles.join(", ") },
  { head: "Limited to", className: "extra", cell: reachOf },
  {
    head: "Made",
    className: "extra",
    cell: ({ createdAt, createdBy }) => (
      <>
        <When at={createdAt} /> by {createdBy}
      </>
    ),
  },
  { head: "Expires", className: "extra", cell: ({ expiresAt }) => <When at={expiresAt} /> },
  {
    head: "Actions",
    isQuiet: true,
    className: "end",
    cell: ({ name, state, createdAt }) =>
      state === "valid" && (
        <ActionButton
          label="Revoke"
          title={`Revoke ${name}`}
          isDangerous
          act={() => call("POST", "/v1/keys/revoke", { name, createdAt: createdAt ?? undefined })}
        >
          <p>The key, its tokens and its sign-ins stop working at once. This cannot be undone.</p>
        </ActionButton>
      ),
  },
];

export default function Keys(): ReactElement {
  const keys = useGet<KeyJson[]>("/v1/keys");
  return (
    <Page
      title="Keys"
      about="Give each person and program its own, with the least role that will do."
      actions={<NewKey />}
    >
      <Card isFlush>
        <Loaded query={keys}>
          {(rows) => <Table label="Keys" rows={rows} keyOf={({ name }) => name} columns={COLUMNS} />}
        </Loaded>
      </Card>
    </Page>
  );
}
