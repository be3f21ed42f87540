import { CircleCheck, CircleDashed, Unplug } from "lucide-react";
import type { ReactElement } from "react";
import type { AgentJson, EnrolmentToken } from "../../src/service/agents/enrolment.ts";
import { call, path, withQuery } from "../api/client.ts";
import { useGet } from "../api/queries.ts";
import { useMay } from "../api/session.ts";
import { ActionButton } from "../ui/action-button.tsx";
import { Empty, Loaded } from "../ui/feedback.tsx";
import { Field, type Fields, wordsIn } from "../ui/form.tsx";
import { Card, Page } from "../ui/page.tsx";
import { ShownOnce } from "../ui/shown-once.tsx";
import { Badge } from "../ui/status.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { exactTime, When } from "../ui/time.tsx";

const LOOKS = {
  online: { tone: "good", icon: CircleCheck },
  lost: { tone: "bad", icon: Unplug },
  new: { icon: CircleDashed },
} as const;

const pairsOf = ({ labels }: Pick<AgentJson, "labels">): string[] =>
  Object.entries(labels).map((pair) => pair.join("="));

function labelsIn(text: string | undefined): Record<string, string> {
  const labels = new Map<string, string>();
  for (const word of wordsIn(text)) {
    const [, name, value] = /^([^=]+)=(.+)$/.exec(word) ?? [];
    if (!name || !value) throw new Error(`Write the label "${word}" as name=value.`);
    if (labels.has(name)) throw new Error(`The label "${name}" is given twice, and can have only one value.`);
    labels.set(name, value);
  }
  return Object.fromEntries(labels);
}

function LabelsField({ pairs = [], ifEmpty = "" }: { pairs?: string[]; ifEmpty?: string }): ReactElement {
  return (
    <Field label="Labels" hint={`As in role=db, zone=eu. They decide which tasks and secrets it gets. ${ifEmpty}`}>
      <input name="labels" defaultValue={pairs.join(", ")} />
    </Field>
  );
}

async function invite({ name, labels: typed }: Fields): Promise<EnrolmentToken & { pairs: string[] }> {
  const labels = labelsIn(typed);
  const pairs = pairsOf({ labels });
  const terms = { name: name || undefined, labels: pairs.length > 0 ? labels : undefined };
  return { ...(await call<EnrolmentToken>("POST", "/v1/agents/tokens", terms)), pairs };
}

function Enrol(): ReactElement {
  return (
    <ActionButton
      label="Enrol an agent"
      title="Enrol an agent"
      confirm="Make a token"
      className="primary"
      act={invite}
      tell={({ token, expiresAt, pairs }) => (
        <ShownOnce
          label="Run this on the host"
          value={`baton agent --server ${location.origin} --token ${token}`}
          hint={`The token works once, until ${exactTime(expiresAt)}. ${pairs.length > 0 ? `The agent gets the labels ${pairs.join(", ")}.` : "The agent has no labels, unless you add --label name=value."}`}
        />
      )}
    >
      <Field label="Name" hint="Left empty, it takes its host's name.">
        <input name="name" />
      </Field>
      <LabelsField ifEmpty="Left empty, its own --label options count." />
    </ActionButton>
  );
}

function Manage({ agent }: { agent: AgentJson }): ReactElement {
  const url = path`/v1/agents/${agent.name}`;
  const enrolledAt = agent.enrolledAt ?? undefined;
  return (
    <div className="row end tight">
      <ActionButton
        label="Label"
        title={`Label ${agent.name}`}
        confirm="Save"
        act={async ({ labels }) =>
          call("PUT", `${url}/labels`, { labels: labelsIn(labels), replaces: agent.labels, enrolledAt })
        }
      >
        <LabelsField pairs={pairsOf(agent)} />
      </ActionButton>
      <ActionButton
        label="Remove"
        title={`Remove ${agent.name}`}
        isDangerous
        act={() => call("DELETE", withQuery(url, { enrolledAt }))}
      >
        <p>Its key is revoked. It ends its commands and exits.</p>
      </ActionButton>
    </div>
  );
}

export default function Agents(): ReactElement {
  const agents = useGet<AgentJson[]>("/v1/agents");
  const isAdmin = useMay()("administer");
  const columns: Column<AgentJson>[] = [
    {
      head: "Agent",
      cell: ({ name, isShared, sharedWith }) => (
        <div className="row">
          <strong>{name}</strong>
          {isShared && <Badge>{sharedWith ? `shared with ${sharedWith.join(", ")}` : "shared"}</Badge>}
        </div>
      ),
    },
    { head: "State", cell: ({ state }) => <Badge {...LOOKS[state]}>{state}</Badge> },
    {
      head: "Labels",
      className: "wide extra",
      cell: (agent) => (
        <div className="row">
          {pairsOf(agent).map((pair) => (
            <Badge key={pair}>{pair}</Badge>
          ))}
        </div>
      ),
    },
    {
      head: "Running",
      className: "end extra",
      cell: ({ running, slots }) => (slots === null ? running : `${running} of ${slots}`),
    },
    { head: "Host", className: "extra", cell: ({ host }) => host },
    { head: "Seen", className: "extra", cell: ({ seenAt }) => <When at={seenAt} /> },
    {
      head: "Actions",
      isQuiet: true,
      // Only an admin of the server is told with whom it is shared, and may change it.
      cell: (agent) => isAdmin && (!agent.isShared || agent.sharedWith) && <Manage agent={agent} />,
    },
  ];
  return (
    <Page title="Agents" about="Each runs commands on its own host." actions={isAdmin && <Enrol />}>
      <Card isFlush>
        <Loaded query={agents}>
          {(rows) =>
            rows.length > 0 ? (
              <Table label="Agents" rows={rows} keyOf={({ name }) => name} columns={columns} />
            ) : (
              <Empty title="No agents">A task that names an agent waits until one is enrolled.</Empty>
            )
          }
        </Loaded>
      </Card>
    </Page>
  );
}
