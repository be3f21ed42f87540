import { Refusal } from "../../runtime/refusal.ts";
import type { AgentJson, EnrolmentToken } from "../../service/agents/enrolment.ts";
import { type Labels, labelsText } from "../../tasks/placement.ts";
import { Client, type ClientOptions } from "../client.ts";
import { age, listing } from "../format.ts";
import { printAnswer, printNote } from "../output.ts";

const USAGE = 'Write "baton agents", or after that "token [NAME]", "label NAME --label k=v" or "remove NAME".';

export async function agents(
  action: string | undefined,
  name: string | undefined,
  options: ClientOptions & { label?: Labels; expires?: number },
): Promise<void> {
  const { label: labels, expires: expiresInMs } = options;
  const isWhole =
    action === undefined ||
    action === "token" ||
    (name !== undefined && (action === "remove" || (action === "label" && labels)));
  if (!isWhole) throw new Refusal("invalid", USAGE);
  const client = new Client(options);
  const path = `/v1/agents/${encodeURIComponent(name ?? "")}`;
  if (action === "token") {
    const made = await client.post<EnrolmentToken>("/v1/agents/tokens", { name, labels, expiresInMs });
    printAnswer(options, made, ({ token }) => token);
    printNote(`It enrols one agent until ${made.expiresAt}: baton agent --server URL --token TOKEN`);
  } else if (action === "label") {
    const labeled = await client.call("PUT", `${path}/labels`, { labels });
    printAnswer(options, labeled, () => `${name} has the labels ${labelsText(labels ?? {})}.`);
  } else if (action === "remove")
    printAnswer(options, await client.call("DELETE", path, {}), () => `${name} is removed.`);
  else printAnswer(options, await client.get<AgentJson[]>("/v1/agents"), describeList);
}

function describeList(all: AgentJson[]): string {
  return listing(["AGENT", "STATE", "RUNNING", "LABELS", "HOST", "LAST SEEN"], all.map(rowOf), "No agents.");
}

function rowOf({ name, state, running, slots, labels, host, seenAt }: AgentJson): string[] {
  const seen = seenAt ? `${age(seenAt)} ago` : "never";
  return [name, state, slots ? `${running} of ${slots}` : "", labelsText(labels), host ?? "", seen];
}
