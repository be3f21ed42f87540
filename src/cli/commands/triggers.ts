import { Refusal } from "../../runtime/refusal.ts";
import type { TriggerJson, TriggerRecord } from "../../service/triggers/trigger-json.ts";
import { Client, type ClientOptions } from "../client.ts";
import { listing, table } from "../format.ts";
import { printAnswer } from "../output.ts";

interface TriggersOptions extends ClientOptions {
  enable?: boolean;
  disable?: boolean;
  count: number;
}

export function triggerPath(flow: string, trigger: string): string {
  return `/v1/triggers/${encodeURIComponent(flow)}/${encodeURIComponent(trigger)}`;
}

export async function triggers(
  flow: string | undefined,
  trigger: string | undefined,
  options: TriggersOptions,
): Promise<void> {
  const { enable, disable } = options;
  if (enable && disable) throw new Refusal("invalid", "Give --enable or --disable, not both.");
  const path = flow && trigger && triggerPath(flow, trigger);
  if (!path && (enable || disable)) throw new Refusal("invalid", "Name the flow and its trigger.");
  const client = new Client(options);
  if (!path) printAnswer(options, await client.get<TriggerJson[]>("/v1/triggers", { flow }), describeList);
  else if (!enable && !disable)
    printAnswer(options, await client.get<TriggerRecord>(path, { limit: options.count }), describeRecord);
  else
    printAnswer(options, await client.post<TriggerJson>(`${path}/${enable ? "enable" : "disable"}`, {}), (one) =>
      describeList([one]),
    );
}

function stateOf({ enabled, problem, waiting }: TriggerJson): string {
  const notes = [enabled ? "enabled" : "disabled", waiting.length > 0 && `${waiting.length} waiting`, problem];
  return notes.filter(Boolean).join(", ");
}

function describeList(list: TriggerJson[]): string {
  const rows = list.map((each) => [each.flow, each.trigger, each.when, each.next[0] ?? "", stateOf(each)]);
  return listing(["FLOW", "TRIGGER", "WHEN", "NEXT", "STATE"], rows, "No triggers.");
}

function describeRecord(one: TriggerRecord): string {
  const facts = [
    ["Trigger", `${one.trigger} of ${one.flow}`],
    ["When", one.when],
    ["State", stateOf(one)],
    ...one.next.map((time, at) => [at === 0 ? "Next" : "", time]),
  ];
  const rows = one.record.map(({ at, due, subject, outcome, reason, run }) => {
    return [at, due ?? subject ?? "", outcome, [reason, run].filter(Boolean).join(": ")];
  });
  const record = listing(["AT", "FOR", "OUTCOME", "NOTE"], rows, "It has not fired yet.");
  return `${table(facts)}\n\n${record}`;
}
