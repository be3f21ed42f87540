import { Refusal } from "../../runtime/refusal.ts";
import type { AgentJson } from "../../service/agents/enrolment.ts";
import { labelsText } from "../../tasks/placement.ts";
import { Client } from "../client.ts";
import { age, listing } from "../format.ts";
import { printAnswer, printNote } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

const USAGE =
  'Write "baton agents", or after that "token [NAME]", "label NAME --label k=v", "share NAME --namespace A --namespace B" or "remove NAME".';

export async function agents(
  action: string | undefined,
  name: string | undefined,
  options: OptionsOf<"agents">,
): Promise<void> {
  const { label: labels, expires: expiresInMs } = options;
  const [namespace, ...others] = options.namespace ?? [];
  const sharedWith = others.length > 0 ? others : undefined;
  const isWhole =
    action === undefined ||
    action === "token" ||
    (name !== undefined &&
      (action === "remove" || (action === "share" && namespace) || (action === "label" && labels)));
  if (!isWhole) throw new Refusal("invalid", USAGE);
  if (sharedWith && action !== "token" && action !== "share")
    throw new Refusal("invalid", 'Only "token" and "share" take more than one --namespace.');
  const client = new Client({ ...options, namespace });
  if (action === "token") {
    const made = await client.ask("POST /v1/agents/tokens", { name, labels, expiresInMs, sharedWith });
    printAnswer(options, made, ({ token }) => token);
    printNote(`It enrols one agent until ${made.expiresAt}: baton agent --server URL --token TOKEN`);
  } else if (name === undefined) printAnswer(options, await client.ask("GET /v1/agents", {}), describeList);
  else if (action === "share") {
    const shared = await client.ask("PUT /v1/agents/:name/namespaces", { name, sharedWith: others });
    printAnswer(options, shared, () => `${name} serves ${[namespace, ...shared.sharedWith].join(", ")}.`);
  } else if (action === "label" && labels) {
    const labeled = await client.ask("PUT /v1/agents/:name/labels", { name, labels });
    printAnswer(options, labeled, () => `${name} has the labels ${labelsText(labels)}.`);
  } else printAnswer(options, await client.ask("DELETE /v1/agents/:name", { name }), () => `${name} is removed.`);
}

function describeList(all: AgentJson[]): string {
  return listing(["AGENT", "STATE", "RUNNING", "LABELS", "HOST", "LAST SEEN"], all.map(rowOf), "No agents.");
}

function rowOf({ name, state, running, slots, labels, host, seenAt, isShared, sharedWith }: AgentJson): string[] {
  const shown = isShared ? `${name} (shared${sharedWith ? ` with ${sharedWith.join(", ")}` : ""})` : name;
  const seen = seenAt ? `${age(seenAt)} ago` : "never";
  return [shown, state, slots ? `${running} of ${slots}` : "", labelsText(labels), host ?? "", seen];
}
