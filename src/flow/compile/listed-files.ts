// A flow's `files`, as far as its text and its definition tell of them.
import { createHash } from "node:crypto";
import { dirname, isAbsolute } from "node:path";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import type { ListedFile } from "../../tasks/files/flow-files.ts";
import { hasMoreSpellings } from "../../tasks/files/spellings.ts";
import { itemsOf } from "../../triggers/kind.ts";
import type { Field } from "../read/field.ts";

const MAX_SPELLINGS = 100;

/** `listedAs` is the entry of `files` that stands for it. A file that several stand for is there once for each. */
export type FlowFile = ListedFile & { listedAs: string };

export function entriesOf(flow: Field | undefined): Field[] {
  return itemsOf(flow?.get("files")).filter(({ text }) => text !== "");
}

/** What is wrong with an entry, whichever files there are. */
export function entryProblem({ text, hasTemplate }: Field): string | undefined {
  if (hasTemplate) return "Files are stored with the flow, so their paths cannot hold ${{ }}.";
  if (isAbsolute(text) || text.split("/").includes("..")) return `${text} is outside the flow's folder.`;
  return hasMoreSpellings(text, MAX_SPELLINGS) ? "It has too many choices. Write several patterns." : undefined;
}

export function checkListedFiles(flow: Field, files: FlowFile[], limits: Limits): void {
  const sent = new Set(files.map(({ listedAs }) => listedAs));
  const lack = `was not sent with the flow. "baton apply" sends a flow's files from its folder.`;
  for (const entry of entriesOf(flow)) {
    const problem = entryProblem(entry);
    if (problem) entry.report("files.invalid", problem);
    else if (!sent.has(entry.text)) entry.report("files.missing", `${entry.text} ${lack}`);
  }
  const section = flow.get("files") ?? flow;
  const byName = new Map(files.map((file) => [file.name, file]));
  if (byName.size > limits.flowFiles)
    section.report("limit", `${overLimit("The number of files", "flowFiles", limits)}.`);
  const listed = new Set(entriesOf(flow).map(({ text }) => text));
  for (const { name, sha256, listedAs } of files) {
    let clashes = byName.get(name)?.sha256 !== sha256;
    for (let folder = dirname(name); folder !== "."; folder = dirname(folder)) clashes ||= byName.has(folder);
    if (clashes) section.report("files.invalid", `${name} clashes with another of the files that were sent.`);
    if (!listed.has(listedAs)) section.report("files.invalid", `${name} was sent, but the flow does not list it.`);
  }
}

/** Each file once, in order of name. */
export function distinctFiles(files: FlowFile[] = []): ListedFile[] {
  const byName = new Map(files.map(({ name, sha256, mode }) => [name, { name, sha256, mode }]));
  return [...byName.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** The list is a blob too, so that each attempt holds only its hash, however many files there are. */
export function listOfFiles(files: FlowFile[]): { text: string; sha256: string } {
  const text = JSON.stringify(distinctFiles(files));
  return { text, sha256: createHash("sha256").update(text).digest("hex") };
}
