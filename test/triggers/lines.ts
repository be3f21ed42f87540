import { afterAll } from "vitest";
import { KINDS, STORED_KINDS } from "../../src/triggers/table.ts";
import { importBlock } from "../support/contributing.ts";

/** Adds the kind in CONTRIBUTING.md. Call it before the loader is imported, since that reads the table. */
export async function addKind() {
  KINDS.lines = (await importBlock("src/triggers/lines/kind.ts", afterAll)).lines;
  STORED_KINDS.set("lines", KINDS.lines);
  return KINDS.lines;
}

export function flowOnLines(path) {
  return `triggers: { t: { lines: "${path}", input: { text: "\${{ trigger.line }}" } } }
inputs: { text: }
tasks: { note: { set: { done: true } } }`;
}
