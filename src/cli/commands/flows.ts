import type { FlowJson, FlowText } from "../../flow/operations/flows.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { describeApplied } from "../applied.ts";
import { Client, type ClientOptions } from "../client.ts";
import { EXIT } from "../exit.ts";
import { table } from "../format.ts";
import { print, printJson, printNote } from "../output.ts";

interface FlowsOptions extends ClientOptions {
  delete?: boolean;
  restore?: number;
}

export async function flows(name: string | undefined, options: FlowsOptions): Promise<number> {
  const changes = [options.delete, options.restore].filter(Boolean).length;
  if (changes > (name === undefined ? 0 : 1))
    throw new Refusal("invalid", 'Write "baton flows FLOW --delete" or "baton flows FLOW --restore VERSION".');
  const client = new Client(options);
  function show<T>(answer: T, describe: (answer: T) => string): void {
    if (options.json) printJson(answer);
    else print(describe(answer));
  }
  if (name === undefined) show(await client.get<FlowJson[]>("/v1/flows"), listOf);
  else if (options.restore)
    show(await client.ask("POST /v1/flows/:flow/restore", { flow: name, version: options.restore }), describeApplied);
  else if (options.delete) {
    const deleted = await client.ask("DELETE /v1/flows/:flow", { flow: name });
    show(deleted, ({ version }) => `${name}: deleted. "baton flows ${name} --restore ${version}" brings it back.`);
    const others = deleted.dependents.map(({ flow, uses }) => `${flow} (${uses.join(", ")})`);
    if (others.length > 0) printNote(`These flows still name it: ${others.join(", ")}.`);
  } else show(await client.get<FlowText>(`/v1/flows/${encodeURIComponent(name)}`), ({ source }) => source.trimEnd());
  return EXIT.succeeded;
}

function listOf(all: FlowJson[]): string {
  return all.length === 0 ? "No flows." : table([["FLOW", "VERSION", "TRIGGERS", "DESCRIPTION"], ...all.map(rowOf)]);
}

function rowOf({ name, version, triggers, description }: FlowJson): string[] {
  return [name, String(version), Object.keys(triggers).join(", "), description ?? ""];
}
