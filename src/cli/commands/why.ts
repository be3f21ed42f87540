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
  return [
    `  ${from} ${status} ${times > 1 ? `${times} times, last at` : "at"} ${at}${version === undefined ? "" : `, in version ${version}`}`,
    ...lines,
  ];
}
