import { Refusal } from "../../runtime/refusal.ts";
import { Client, type ClientOptions } from "../client.ts";
import { listing } from "../format.ts";
import { printAnswer } from "../output.ts";

const USAGE = 'Write "baton settings", "baton settings set NAME VALUE" or "baton settings delete NAME".';

export async function settings(
  action: string | undefined,
  name: string | undefined,
  value: string | undefined,
  options: ClientOptions,
): Promise<void> {
  if (action === undefined) {
    const all = await new Client(options).ask("GET /v1/settings", {});
    const rows = all.map(({ name, value, source, setBy, setAt }) => [name, value, setBy ?? source, setAt ?? ""]);
    printAnswer(options, all, () => listing(["NAME", "VALUE", "SET BY", "SET AT"], rows, "No settings."));
    return;
  }
  if (!name || action !== (value === undefined ? "delete" : "set")) throw new Refusal("invalid", USAGE);
  const client = new Client(options);
  const answer = await (value === undefined
    ? client.ask("DELETE /v1/settings/:name", { name })
    : client.ask("PUT /v1/settings/:name", { name, value }));
  printAnswer(options, answer, () => `${answer.name} is ${value === undefined ? "deleted" : "stored"}.`);
}
