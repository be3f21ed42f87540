import { isAbsolute, normalize } from "node:path";
import type { FileReference } from "../../engine/run.ts";
import { asNumber, isObject, type Json, member } from "../../expressions/json.ts";
import { BlobError, type Bytes, SHA256 } from "../../store/blobs/content.ts";
import type { RunFiles } from "../run-files.ts";

const STATUSES = { missing: 404, bucket: 502 };
export const PATH_RULE = 'a path inside the run\'s folder, with no ".." and no / at its start';
export const REFERENCE_RULE = "a file's reference, with name, bytes and sha256, as in tasks.NAME.files['PATH']";

/** In its shortest spelling. Undefined for one that names no file inside a folder. */
export function innerPath(path: string): string | undefined {
  const isInside = !isAbsolute(path) && !path.split("/").includes("..") && !path.includes("\0");
  const shortest = normalize(path).replace(/\/$/, "");
  return isInside && shortest !== "." ? shortest : undefined;
}

export function demandInnerPath(path: string, key: string): string {
  const inner = innerPath(path);
  if (inner === undefined) throw new Error(`${JSON.stringify(path)} in "${key}" must be ${PATH_RULE}`);
  return inner;
}

export function asReference(value: Json | undefined): FileReference | undefined {
  const [name, bytes, sha256] = [member(value, "name"), asNumber(member(value, "bytes")), member(value, "sha256")];
  const isWhole = typeof name === "string" && bytes !== undefined && typeof sha256 === "string" && SHA256.test(sha256);
  return isWhole ? { name, bytes, sha256 } : undefined;
}

export function demandReference(value: Json | undefined, subject: string): FileReference {
  const reference = asReference(value);
  if (!reference) throw new Error(`${subject} must be ${REFERENCE_RULE}`);
  return reference;
}

/** Takes one reference, a list of them, or a map. A map's keys replace their names. */
export function referencesIn(given: Json, key: string): FileReference[] {
  if (!isObject(given) || asReference(given))
    return [given].flat().map((item) => demandReference(item, `Each item in "${key}"`));
  return Object.entries(given).map(([name, value]) => ({
    ...demandReference(value, `${JSON.stringify(name)} in "${key}"`),
    name,
  }));
}

/** An agent hears of the store's trouble as a status. */
export function isTrouble(error: unknown, kind: "missing" | "bucket"): boolean {
  return error instanceof BlobError ? error.kind === kind : (error as { status?: number }).status === STATUSES[kind];
}

/** For a header. Whoever saves the file under this name gets no path. */
export function plainName({ name }: { name: string }): string {
  return name.replace(/[\p{Cc}\u2028\u2029/\\]/gu, "_").replace(/^\.*$/, "file");
}

/** Nobody gets as many bytes as the reference says unless they are the whole file. */
export async function* readReferenced(files: RunFiles, { name, bytes, sha256 }: FileReference): Bytes {
  let left = bytes;
  let last: Uint8Array | undefined;
  try {
    for await (const chunk of files.read(sha256)) {
      left -= chunk.length;
      if (left < 0) break;
      if (left > 0) yield chunk;
      else last ??= chunk;
    }
  } catch (error) {
    const why = isTrouble(error, "missing")
      ? "it does not exist, or whoever passed it to this run may not read it"
      : undefined;
    throw new Error(`The file ${JSON.stringify(name)} cannot be read: ${why ?? (error as Error).message}`);
  }
  if (left !== 0) throw new Error(`The file ${JSON.stringify(name)} does not have the ${bytes} bytes of its reference`);
  if (last) yield last;
}

/** So that no request or mail is begun for a file that cannot be had. */
export async function demandReadable(files: RunFiles, reference: FileReference): Promise<void> {
  for await (const _ of readReferenced(files, reference)) break;
}
