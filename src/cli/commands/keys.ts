import { Refusal } from "../../runtime/refusal.ts";
import type { CreatedKey, KeyJson } from "../../service/keys/keys.ts";
import { Client, type ClientOptions } from "../client.ts";
import { EXIT } from "../exit.ts";
import { table } from "../format.ts";
import { print, printJson, printNote } from "../output.ts";

interface KeyOptions extends ClientOptions {
  role?: string[];
  flow?: string[];
  queue?: string[];
  /** In milliseconds. */
  expires?: number;
}

export async function keys(action: string | undefined, name: string | undefined, options: KeyOptions): Promise<number> {
  if (action !== undefined && (!["create", "revoke"].includes(action) || name === undefined))
    throw new Refusal(
      "invalid",
      'Write "baton keys", "baton keys create NAME --role ROLE" or "baton keys revoke NAME".',
    );
  const client = new Client(options);
  if (action === "create") {
    const { role: roles = [], flow: flows, queue: queues, expires: expiresInMs } = options;
    const created = await client.post<CreatedKey>("/v1/keys", { name, roles, flows, queues, expiresInMs });
    if (options.json) printJson(created);
    else print(created.key);
    printNote(`That is the key of ${created.name}. It cannot be shown again.`);
  } else if (action === "revoke") {
    const revoked = await client.post("/v1/keys/revoke", { name });
    if (options.json) printJson(revoked);
    else print(`${name} is revoked.`);
  } else {
    const all = await client.get<KeyJson[]>("/v1/keys");
    if (options.json) printJson(all);
    else print(table([["NAME", "STATE", "ROLES", "FLOWS", "QUEUES", "EXPIRES"], ...all.map(rowOf)]));
  }
  return EXIT.succeeded;
}

function rowOf({ name, state, roles, flows, queues, expiresAt }: KeyJson): string[] {
  return [name, state, ...[roles, flows, queues].map((list) => list?.join(",") ?? "*"), expiresAt ?? "never"];
}
