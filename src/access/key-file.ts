import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { Refusal } from "../runtime/refusal.ts";
import { newKey } from "./credentials.ts";

/** Reads a key, making it at the first start. Only the file's owner can read it. */
export function ensureKeyFile(file: string): string {
  if (!existsSync(file)) makeKeyFile(file);
  const key = readFileSync(file, "utf8").trim();
  if (key === "") throw new Refusal("invalid", `${file} is empty. Delete it to have a new key made.`);
  return key;
}

/** Linking makes the file appear whole or not at all, and never replaces one. */
function makeKeyFile(file: string): void {
  const draft = `${file}.${process.pid}`;
  try {
    writeFileSync(draft, `${newKey()}\n`, { mode: 0o600, flush: true });
    linkSync(draft, file);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  } finally {
    rmSync(draft, { force: true });
  }
}
