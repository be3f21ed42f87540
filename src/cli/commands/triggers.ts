import { Refusal } from "../../runtime/refusal.ts";
import { pendingLines } from "../../service/triggers/pending-text.ts";
import type { TriggerJson, TriggerRecord } from "../../service/triggers/trigger-json.ts";
import { Client } from "../client.ts";
import { EXIT } from "../exit.ts";
import { listing, table } from "../format.ts";
import { printAnswer } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";
import { discard, fireAgain, showEvent } from "./missed.ts";

const ACTIONS = ["enable", "disable", "fire", "discard", "missed", "event"] as const;

export async function triggers(
  flow: string | undefined,
  trigger: string | undefined,
  options: OptionsOf<"triggers">,
): Promise<number> {
  const { enable, disable, fire, missed, event, count: limit } = options;
  const given = ACTIONS.filter((name) => options[name]).map((name) => `--${name}`);
  if (given.length > 1) throw new Refusal("invalid", `Give ${given[0]} or ${given[1]}, not both.`);
  const named = flow && trigger && { flow, trigger };
  if (!named && given.length > 0) throw new Refusal("invalid", "Name the flow and its trigger.");
  const client = new Client(options);
  if (!named) printAnswer(options, await client.ask("GET /v1/triggers", { flow }), describeList);
  else if (fire) return fireAgain(client, named, fire, options);
  else if (options.discard) await discard(client, named, options.discard, options);
  else if (event) await showEvent(client, named, event, options);
  else if (missed) {
    const entries = await client.ask("GET /v1/triggers/:flow/:trigger/missed", { ...named, limit });
    printAnswer(options, entries, () => describeEntries(entries, "It keeps no event that reached no run."));
  } else if (enable || disable) {
    const switched = await client.ask(`POST /v1/triggers/:flow/:trigger/${enable ? "enable" : "disable"}`, named);
    printAnswer(options, switched, () => describeList([switched]));
  } else printAnswer(options, await client.ask("GET /v1/triggers/:flow/:trigger", { ...named, limit }), describeRecord);
  return EXIT.succeeded;
}

export async function backfill(flow: string, trigger: string, options: OptionsOf<"backfill">): Promise<void> {
  const { from, to, skipSucceeded, dryRun } = options;
  const request = { flow, trigger, from, to, skipSucceeded, dryRun };
  const result = await new Client(options).ask("POST /v1/triggers/:flow/:trigger/backfill", request);
  const { times } = result;
  const none = `The range has no past time that is not in line${skipSucceeded ? ", going or done" : " or going"} already.`;
  const lines = [...(times.length > 0 ? times : [none]), `${dryRun ? "Would be put" : "Put"} in line: ${times.length}`];
  printAnswer(options, result, () => lines.join("\n"));
}

function stateOf({ enabled, problem, waiting, pendingCount, missedCount }: TriggerJson): string {
  const count = waiting.length + pendingCount;
  const notes = [
    enabled ? "enabled" : "disabled",
    count > 0 && `${count} waiting`,
    missedCount > 0 && `${missedCount} to fire again`,
    problem,
  ];
  return notes.filter(Boolean).join(", ");
}

function describeList(list: TriggerJson[]): string {
  const rows = list.map((each) => [each.flow, each.trigger, each.when, each.next[0] ?? "", stateOf(each)]);
  const pending = list.flatMap((each) => pendingLines(each).map((line) => [each.flow, each.trigger, line]));
  const listed = listing(["FLOW", "TRIGGER", "WHEN", "NEXT", "STATE"], rows, "No triggers.");
  return pending.length > 0 ? `${listed}\n\n${table([["FLOW", "TRIGGER", "WAITING"], ...pending])}` : listed;
}

function describeRecord(one: TriggerRecord): string {
  const facts = [
    ["Trigger", `${one.trigger} of ${one.flow}`],
    ["When", one.when],
    ["State", stateOf(one)],
    ...one.next.map((time, at) => [at === 0 ? "Next" : "", time]),
    ...pendingLines(one).map((line, at) => [at === 0 ? "Waiting" : "", line]),
  ];
  return `${table(facts)}\n\n${describeEntries(one.record, "It has not fired yet.")}`;
}

function describeEntries(entries: TriggerRecord["record"], none: string): string {
  const rows = entries.map(({ entry, at, due, subject, key, outcome, reason, run, canFireAgain }) => {
    const note = [reason, run].filter(Boolean).join(": ") + (canFireAgain ? ` (--fire ${entry} fires it again)` : "");
    return [at, due ?? [key, subject].filter(Boolean).join(", "), outcome, note];
  });
  return listing(["AT", "FOR", "OUTCOME", "NOTE"], rows, none);
}
