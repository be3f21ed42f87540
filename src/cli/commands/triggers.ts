import { Refusal } from "../../runtime/refusal.ts";
import { pendingLines } from "../../service/triggers/pending-text.ts";
import type { TriggerJson, TriggerRecord } from "../../service/triggers/trigger-json.ts";
import { Client } from "../client.ts";
import { EXIT } from "../exit.ts";
import { listing, table } from "../format.ts";
import { printAnswer } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

export async function triggers(
  flow: string | undefined,
  trigger: string | undefined,
  options: OptionsOf<"triggers">,
): Promise<number> {
  const { enable, disable, fire: entry, count: limit } = options;
  if (enable && disable) throw new Refusal("invalid", "Give --enable or --disable, not both.");
  if (entry && (enable || disable)) throw new Refusal("invalid", "Give --fire by itself.");
  const named = flow && trigger && { flow, trigger };
  if (!named && (enable || disable || entry)) throw new Refusal("invalid", "Name the flow and its trigger.");
  const client = new Client(options);
  if (!named) printAnswer(options, await client.ask("GET /v1/triggers", { flow }), describeList);
  else if (entry) {
    const fired = await client.ask("POST /v1/triggers/:flow/:trigger/fire", { ...named, entry });
    printAnswer(options, fired, ({ outcome, reason, run }) => [outcome, reason, run].filter(Boolean).join(": "));
    if (fired.outcome === "skipped" || fired.outcome === "failed") return EXIT.failed;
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

function stateOf({ enabled, problem, waiting, pendingCount }: TriggerJson): string {
  const count = waiting.length + pendingCount;
  const notes = [enabled ? "enabled" : "disabled", count > 0 && `${count} waiting`, problem];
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
  const rows = one.record.map(({ entry, at, due, subject, key, outcome, reason, run, canFireAgain }) => {
    const note = [reason, run].filter(Boolean).join(": ") + (canFireAgain ? ` (--fire ${entry} fires it again)` : "");
    return [at, due ?? [key, subject].filter(Boolean).join(", "), outcome, note];
  });
  const record = listing(["AT", "FOR", "OUTCOME", "NOTE"], rows, "It has not fired yet.");
  return `${table(facts)}\n\n${record}`;
}
