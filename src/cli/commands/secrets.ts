import { once } from "node:events";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import { decodeText } from "../../expressions/charset.ts";
import { SECRET_NAME } from "../../expressions/secret-name.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { SecretJson } from "../../service/secrets/secrets.ts";
import { Client, type ClientOptions } from "../client.ts";
import { listing } from "../format.ts";
import { printAnswer } from "../output.ts";

const USAGE =
  'Write "baton secrets", "baton secrets set NAME" with the value on stdin, or "baton secrets delete NAME".';

export async function secrets(
  action: string | undefined,
  name: string | undefined,
  options: ClientOptions,
): Promise<void> {
  if (action !== undefined && (!["set", "delete"].includes(action) || name === undefined))
    throw new Refusal("invalid", USAGE);
  // It is not repeated, since it may be NAME=value.
  if (name !== undefined && !SECRET_NAME.test(name))
    throw new Refusal("invalid", `A secret's name is letters, digits, - and _. ${USAGE}`);
  const client = new Client(options);
  if (name === undefined) {
    const all = await client.ask("GET /v1/secrets", {});
    printAnswer(options, all, () => listing(["NAME", "FROM", "SET BY", "SET AT"], all.map(rowOf), "No secrets."));
    return;
  }
  const answer = await (action === "set"
    ? client.ask("PUT /v1/secrets/:name", { name, value: await readValue() })
    : client.ask("DELETE /v1/secrets/:name", { name }));
  printAnswer(options, answer, () => `${answer.name} is ${action === "set" ? "stored" : "deleted"}.`);
}

function rowOf({ name, source, setBy, setAt, usable, waiting }: SecretJson): string[] {
  return [
    waiting ? `${name} (${waiting} waiting)` : name,
    usable ? source : "store, with another key",
    setBy ?? "",
    setAt ?? "",
  ];
}

/** An argument would stay in the shell's history. A pipe's last line break is not part of the value. */
async function readValue(): Promise<string> {
  if (!process.stdin.isTTY) return textOf(await buffer(process.stdin)).replace(/\r?\n$/, "");
  process.stderr.write("Value (not shown): ");
  // With no output to write to, the terminal echoes nothing.
  const terminal = createInterface({ input: process.stdin, terminal: true });
  const [line = ""] = await Promise.race([once(terminal, "line"), once(terminal, "close")]);
  terminal.close();
  process.stderr.write("\n");
  // The terminal's bytes have been decoded by now, with this in place of any that were not UTF-8.
  if (line.includes("\ufffd")) throw new Refusal("invalid", "The value is not UTF-8 text. Set the terminal to UTF-8.");
  return line;
}

function textOf(bytes: Buffer): string {
  try {
    return decodeText(bytes, "The value");
  } catch (error) {
    throw new Refusal("invalid", `${(error as Error).message}. Convert it with iconv, or store its base64.`);
  }
}
