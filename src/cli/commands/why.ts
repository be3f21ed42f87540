import type { Decision, Why } from "../../service/runs/why/shape.ts";
import { Client } from "../client.ts";
import { MASKED_NOTE } from "../format.ts";
import { oneLine, printAnswer } from "../output.ts";
import { describeSlow } from "../slow.ts";
import type { OptionsOf } from "../usage/table.ts";

export async function why(id: string, options: OptionsOf<"why">): Promise<void> {
  const client = new Client(options);
  if (options.slow) printAnswer(options, await client.ask("GET /v1/runs/:id/slow", { id }), describeSlow);
  else printAnswer(options, await client.ask("GET /v1/runs/:id/why", { id }), describeWhy);
}

function describeWhy({ summary, waits, decisions, leftOut, masked }: Why): string {
  const tokens = waits.map(({ depth, text }) => `${"  ".repeat(depth + 1)}${text}`);
  const edges = decisions.flatMap(describeDecision);
  if (leftOut.waits > 0) tokens.push(`  and ${leftOut.waits} more`);
  if (leftOut.decisions > 0) edges.unshift(`  ${leftOut.decisions} earlier ones are left out`);
  const section = (title: string, lines: string[]): string[] => (lines.length > 0 ? ["", title, ...lines] : []);
  return [summary, ...section("Tokens", tokens), ...section("Edges", edges), ...(masked ? ["", MASKED_NOTE] : [])]
    .map(oneLine)
    .join("\n");
}

function describeDecision({ from, status, at, times, version, edges }: Decision): string[] {
  const lines = edges.map(({ to, taken, reason, seen }) => {
    const values = Object.entries(seen).map(([name, value]) => `${name} = ${value}`);
    return `    ${taken ? "took" : "not "} -> ${to ?? "the run's end"}: ${reason}${values.length > 0 ? `, with ${values.join(", ")}` : ""}`;
  });
  const [count, last] = times > 1 ? [` ${times} times`, "last at"] : ["", "at"];
  // A task may have ended long before, and in another version than the one whose edges it then took.
  const when =
    version === undefined
      ? `${count && `${count},`} ${last} ${at}`
      : `${count}, and version ${version} chose its edge, ${last} ${at}`;
  return [`  ${from} ${status}${when}`, ...lines];
}
