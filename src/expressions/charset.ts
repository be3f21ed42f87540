import { isUtf8 } from "node:buffer";
// Node 20's own decoder reads windows-1252 as Latin-1.
import { getBOMEncoding, normalizeEncoding, TextDecoder } from "@exodus/bytes/encoding.js";

/** Bytes that are no text in their charset. The message quotes none of them, since they may be a secret's. */
export class NotText extends Error {}

/** Gives the text without its byte order mark, or throws `NotText` with a sentence about the subject. */
export function decodeText(bytes: Uint8Array, subject: string, charset?: string): string {
  // As in a browser, an unknown label declares nothing, and the mark overrules a label: "utf-16" names no byte order.
  const isDeclared = charset !== undefined && normalizeEncoding(charset) !== null;
  const label = isDeclared ? (getBOMEncoding(bytes)?.toUpperCase() ?? charset) : "UTF-8";
  try {
    return new TextDecoder(label, { fatal: true }).decode(bytes);
  } catch {
    const unknown = charset === undefined || isDeclared ? "" : `, and its charset "${charset}" is unknown`;
    throw new NotText(`${subject} is not ${label} text${unknown}`);
  }
}

/** A file has no label, and declares any charset but UTF-8 by its byte order mark. */
export function decodeFile(bytes: Uint8Array, name: string): string {
  return decodeText(bytes, name, "UTF-8");
}

export function charsetOf(contentType = ""): string | undefined {
  return /;\s*charset\s*=\s*["']?([^\s"',;]+)/i.exec(contentType)?.[1];
}

/** For what is only shown, such as a log, and must never be refused: a byte that is not UTF-8 is written as `\xFC`. */
export function escapedText(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  const escaped = Buffer.allocUnsafe(bytes.length * 4);
  let length = 0;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at] as number;
    const size = characterSize(byte);
    if (byte < 0x80) escaped[length++] = byte;
    else if (size > 1 && continues(bytes[at + 1]) && isUtf8(bytes.subarray(at, at + size))) {
      length += bytes.copy(escaped, length, at, at + size);
      at += size - 1;
    } else length = escaped.writeUInt32BE(ESCAPES[byte] as number, length);
  }
  return escaped.toString("utf8", 0, length);
}

/** `escapedText` for a stream, whose chunks may end inside a character. `undefined` ends it. */
export function escapedStream(): (chunk: Buffer | undefined) => string {
  let held: Buffer = Buffer.alloc(0);
  return (chunk) => {
    const bytes = chunk && held.length > 0 ? Buffer.concat([held, chunk]) : (chunk ?? held);
    let last = bytes.length - 1;
    while (last > bytes.length - 4 && continues(bytes[last])) last--;
    const end = chunk && last + characterSize(bytes[last] ?? 0) > bytes.length ? last : bytes.length;
    held = bytes.subarray(end);
    return escapedText(bytes.subarray(0, end));
  };
}

/** The four characters of each byte's escape as one number, since a command may print gigabytes of them. */
const ESCAPES = Array.from({ length: 256 }, (_, byte) =>
  Buffer.from(`\\x${byte.toString(16).toUpperCase().padStart(2, "0")}`).readUInt32BE(),
);

function characterSize(first: number): number {
  return first < 0xc2 || first > 0xf4 ? 1 : Math.clz32(~first << 24);
}

function continues(byte = 0): boolean {
  return (byte & 0xc0) === 0x80;
}
