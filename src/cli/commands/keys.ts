import { Refusal } from "../../runtime/refusal.ts";
import type { KeyJson } from "../../service/keys/keys.ts";
import { Client } from "../client.ts";
import { table } from "../format.ts";
import { printAnswer, printNote } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

export async function keys(
  action: string | undefined,
  name: string | undefined,
  options: OptionsOf<"keys">,
): Promise<void> {
  if (action !== undefined && (!["create", "revoke"].includes(action) || name === undefined))
    throw new Refusal(
      "invalid",
      'Write "baton keys", "baton keys create NAME --role ROLE" or "baton keys revoke NAME".',
    );
  const client = new Client(options);
  if (name === undefined) {
    const heading = ["NAME", "STATE", "ROLES", "FLOWS", "QUEUES", "EXPIRES"];
    printAnswer(options, await client.ask("GET /v1/keys", {}), (all) => table([heading, ...all.map(rowOf)]));
  } else if (action === "create") {
    const { role: roles = [], flow: flows, queue: queues, expires: expiresInMs } = options;
    const created = await client.ask("POST /v1/keys", { name, roles, flows, queues, expiresInMs });
    printAnswer(options, created, () => created.key);
    printNote(`That is the key of ${created.name}. It cannot be shown again.`);
  } else printAnswer(options, await client.ask("POST /v1/keys/revoke", { name }), () => `${name} is revoked.`);
}

function rowOf({ name, state, roles, flows, queues, expiresAt }: KeyJson): string[] {
  return [name, state, ...[roles, flows, queues].map((list) => list?.join(",") ?? "*"), expiresAt ?? "never"];
}
