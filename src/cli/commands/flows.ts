import type { FlowJson, FlowText } from "../../server/routes/flows.ts";
import { Client, type ClientOptions } from "../client.ts";
import { EXIT } from "../exit.ts";
import { table } from "../format.ts";
import { print, printJson } from "../output.ts";

export async function flows(name: string | undefined, options: ClientOptions): Promise<number> {
  const client = new Client(options);
  const answer = await (name === undefined
    ? client.get<FlowJson[]>("/v1/flows")
    : client.get<FlowText>(`/v1/flows/${encodeURIComponent(name)}`));
  if (options.json) printJson(answer);
  else if (!Array.isArray(answer)) print(answer.source.trimEnd());
  else if (answer.length === 0) print("No flows.");
  else print(table([["FLOW", "VERSION", "TRIGGERS", "DESCRIPTION"], ...answer.map(rowOf)]));
  return EXIT.succeeded;
}

function rowOf({ name, version, triggers, description }: FlowJson): string[] {
  return [name, String(version), Object.keys(triggers).join(", "), description ?? ""];
}
