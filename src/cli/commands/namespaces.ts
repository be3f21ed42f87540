import { Refusal } from "../../runtime/refusal.ts";
import type { NamespaceJson } from "../../service/namespaces/namespaces.ts";
import { Client } from "../client.ts";
import { confirm } from "../confirm.ts";
import { table } from "../format.ts";
import { printAnswer } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

const ACTIONS = ["create", "allow-server", "deny-server", "delete"];

export async function namespaces(
  action: string | undefined,
  name: string | undefined,
  options: OptionsOf<"namespaces">,
): Promise<void> {
  if (action !== undefined && (!ACTIONS.includes(action) || name === undefined))
    throw new Refusal("invalid", `Write "baton namespaces", or "baton namespaces ${ACTIONS.join("|")} NAME".`);
  const client = new Client(options);
  if (name === undefined) {
    const all = await client.ask("GET /v1/namespaces", {});
    printAnswer(options, all, () => table([["NAME", "SERVER'S HOST", "CREATED"], ...all.map(rowOf)]));
  } else if (action === "create") {
    const made = await client.ask("POST /v1/namespaces", { name, allowServer: options.allowServer });
    printAnswer(options, made, () => `${name} is created. It ${reachOf(made)}.`);
  } else if (action === "delete") {
    if (process.stdin.isTTY && !options.yes)
      await confirm(`Delete ${name} with all its flows, runs and keys?`, "Deleting asks first", "Nothing was deleted.");
    printAnswer(options, await client.ask("DELETE /v1/namespaces/:name", { name }), () => `${name} is deleted.`);
  } else {
    const changed = await client.ask("PUT /v1/namespaces/:name", { name, allowServer: action === "allow-server" });
    printAnswer(options, changed, () => `${name} ${reachOf(changed)}.`);
  }
}

function reachOf({ allowServer }: NamespaceJson): string {
  return allowServer
    ? "may use the server's host, so its authors are as trusted as the server's admins"
    : "may not use the server's host, so its commands need an agent";
}

function rowOf({ name, allowServer, createdAt }: NamespaceJson): string[] {
  return [name, allowServer ? "allowed" : "not allowed", createdAt ?? ""];
}
