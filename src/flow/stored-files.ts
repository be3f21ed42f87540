// A flow's files in the store.

import { isUtf8 } from "node:buffer";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { Refusal } from "../runtime/refusal.ts";
import type { Needs } from "../service/needs.ts";
import type { FlowSource } from "./compile/checked.ts";
import { distinctFiles, type FlowFile, listOfFiles } from "./compile/listed-files.ts";
import { bytesOf } from "./files/listed-files.ts";

/** Of the texts that an approver is shown, for one version. */
const SHOWN_BYTES = 2 * 1024 * 1024;

/** Has a stored definition hold its files. Those that were read on this host are stored first. */
export async function keepFiles(needs: Needs, { file, files, filesIn }: FlowSource, definition: string): Promise<void> {
  if (!files?.length) return;
  const { store, namespace, limits } = needs;
  const list = listOfFiles(files);
  const upload = store.blobs.upload(namespace);
  const hashes = hashesOf([list, ...files]);
  const lacked = new Set(hashes);
  for (const sha256 of await store.blobs.held({ namespace }, hashes)) lacked.delete(sha256);
  if (lacked.has(list.sha256)) await store.blobs.put(upload, Readable.from([Buffer.from(list.text)]), limits);
  for (const { name, sha256 } of files)
    if (filesIn !== undefined && lacked.delete(sha256)) await store.blobs.put(upload, bytesOf(filesIn, name), limits);
  const held = new Set(
    await store.transaction(({ blobs }) => blobs.pass({ namespace }, { namespace, definition }, hashes)),
  );
  demandUploaded([...files, { name: "A file", ...list }], held, file);
}

export function hashesOf(files: { sha256: string }[]): string[] {
  return files.map(({ sha256 }) => sha256);
}

export function demandUploaded(files: { name: string; sha256: string }[], held: Set<string>, flowFile: string): void {
  const missing = files.find(({ sha256 }) => !held.has(sha256));
  if (!missing) return;
  const why = "was not uploaded, or changed meanwhile";
  throw new Refusal("invalid", `${missing.name}, which ${flowFile} lists, ${why}. Apply it again.`);
}

/** For an approver: a line for each file, and the text of each that the other version does not have. */
export async function describeFiles(
  { store, namespace }: Needs,
  files?: FlowFile[],
  others: FlowFile[] = [],
): Promise<string> {
  const same = new Map(others.map(({ name, sha256 }) => [name, sha256]));
  const parts: string[] = [];
  let room = SHOWN_BYTES;
  for (const { name, sha256, mode } of distinctFiles(files)) {
    const { bytes, body } = await store.blobs.open({ namespace }, sha256, 0);
    parts.push(`# The file ${name}: mode ${mode.toString(8)}, ${bytes} bytes, SHA-256 ${sha256}\n`);
    if (same.get(name) === sha256 || bytes === 0) continue;
    const content = bytes <= room ? await buffer(body) : undefined;
    room -= content?.length ?? 0;
    if (!content) parts.push(`# ${name} is too large to show\n`);
    else if (!isUtf8(content) || content.includes(0)) parts.push(`# ${name} is not text\n`);
    // With a mark on each line, no text can pass for another file's.
    else parts.push(`| ${content.toString().replace(/\n$/, "").replaceAll("\n", "\n| ")}\n`);
  }
  return parts.join("");
}
