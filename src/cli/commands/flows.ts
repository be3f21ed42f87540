import type { FlowJson } from "../../flow/operations/flows.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { describeApplied } from "../applied.ts";
import { Client } from "../client.ts";
import { listing } from "../format.ts";
import { printAnswer, printNote } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

export async function flows(name: string | undefined, options: OptionsOf<"flows">): Promise<void> {
  const changes = [options.delete, options.restore].filter(Boolean).length;
  if (changes > (name === undefined ? 0 : 1))
    throw new Refusal("invalid", 'Write "baton flows FLOW --delete" or "baton flows FLOW --restore VERSION".');
  const client = new Client(options);
  if (name === undefined) printAnswer(options, await client.ask("GET /v1/flows", {}), listOf);
  else if (options.restore) {
    const restored = await client.ask("POST /v1/flows/:flow/restore", { flow: name, version: options.restore });
    printAnswer(options, restored, describeApplied);
  } else if (options.delete) {
    const deleted = await client.ask("DELETE /v1/flows/:flow", { flow: name });
    const undo = `"baton flows ${name} --restore ${deleted.version}" brings it back.`;
    printAnswer(options, deleted, () => `${name}: deleted. ${undo}`);
    const others = deleted.dependents.map(({ flow, uses }) => `${flow} (${uses.join(", ")})`);
    if (others.length > 0) printNote(`These flows still name it: ${others.join(", ")}.`);
  } else {
    printAnswer(options, await client.ask("GET /v1/flows/:flow", { flow: name }), ({ source }) => source.trimEnd());
  }
}

function listOf(all: FlowJson[]): string {
  return listing(["FLOW", "VERSION", "TRIGGERS", "DESCRIPTION"], all.map(rowOf), "No flows.");
}

function rowOf({ name, version, triggers, description }: FlowJson): string[] {
  return [name, String(version), Object.keys(triggers).join(", "), description ?? ""];
}
