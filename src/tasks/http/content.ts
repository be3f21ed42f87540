import { isUtf8 } from "node:buffer";
import { pipeline, type Readable, type Transform } from "node:stream";
import { promisify } from "node:util";
import { brotliDecompress, createBrotliDecompress, createUnzip, inflateRaw, unzip } from "node:zlib";
import { charsetOf, decodeText } from "../../expressions/charset.ts";
import { type Limits, overLimit } from "../../expressions/limits.ts";

// What arrives over HTTP, be it a task's response or a webhook's request.

type Expand = (bytes: Buffer, options: { maxOutputLength: number }) => Promise<Buffer>;

const unwrap: Expand = promisify(unzip);
const DECOMPRESSORS = new Map<string, Expand>([
  ["gzip", unwrap],
  ["x-gzip", unwrap],
  // The name means zlib's format, but many servers leave out that wrapping.
  ["deflate", (bytes, options) => (isWrapped(bytes) ? unwrap : promisify(inflateRaw))(bytes, options)],
  ["br", promisify(brotliDecompress)],
]);
/** Any other name, such as `identity` or a charset in the wrong header, leaves the bytes as they are. */
const UNREADABLE = /^(zstd|(x-)?compress)$/;
const HEX_VALUES = Array.from({ length: 256 }, (_, code) => Number.parseInt(String.fromCharCode(code), 16));
const MAX_CODINGS = 5;
/** Some servers put their default charset on every type. */
const BINARY_TYPE =
  /^\s*((image|audio|video|font)\/(?!svg)|application\/(pdf|g?zip|vnd\.(openxmlformats|oasis\.opendocument))\b)/i;

/** Undoes a `Content-Encoding`, up to the limit on payloads. */
export async function decompress(bytes: Buffer, encoding: string, subject: string, limits: Limits): Promise<Buffer> {
  let content = bytes;
  for (const coding of bytes.length === 0 ? [] : codingsToUndo(encoding, subject)) {
    try {
      content = (await DECOMPRESSORS.get(coding)?.(content, { maxOutputLength: limits.payloadBytes })) ?? content;
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      if (code === "ERR_BUFFER_TOO_LARGE") throw new Error(overLimit(subject, "payloadBytes", limits));
      throw new Error(`${subject} is not valid ${coding}: ${message}`);
    }
  }
  return content;
}

/** As `decompress`, for a body of any size. */
export function decompressed(body: Readable, encoding: string, subject: string): Readable {
  const expander = (coding: string): Transform => (coding === "br" ? createBrotliDecompress() : createUnzip());
  // Whoever reads the last stream gets any error.
  return codingsToUndo(encoding, subject).reduce(
    (source, coding) => pipeline(source, expander(coding), () => {}),
    body,
  );
}

function codingsToUndo(encoding: string, subject: string): string[] {
  const codings = encoding.toLowerCase().match(/[^\s,]+/g) ?? [];
  if (codings.length > MAX_CODINGS) throw new Error(`${subject} is compressed more than ${MAX_CODINGS} times`);
  const unreadable = codings.find((coding) => UNREADABLE.test(coding));
  if (unreadable) throw new Error(`${subject} is compressed with ${unreadable}, not gzip, deflate or br`);
  return codings.filter((coding) => DECOMPRESSORS.has(coding)).reverse();
}

function isWrapped([first = 0, second = 0]: Buffer): boolean {
  return first === 0x1f || ((first & 0x0f) === 8 && (first * 256 + second) % 31 === 0);
}

/** Undefined for content that is not text, which the caller keeps as bytes. */
export function contentText(bytes: Uint8Array, contentType = ""): string | undefined {
  try {
    return decodeText(bytes, "The content", BINARY_TYPE.test(contentType) ? undefined : charsetOf(contentType));
  } catch {
    return undefined;
  }
}

/** Node gives a character for each byte of a header. That is Latin-1, which HTTP began with, but most send UTF-8. */
export function headerText(value: string): string {
  const bytes = Buffer.from(value, "latin1");
  return isUtf8(bytes) ? bytes.toString() : value;
}

/** The bytes that part of a URL or form stands for. It takes a character for each byte, and leaves a stray % alone. */
export function percentDecode(text: string, plus = "+"): Buffer {
  const bytes = Buffer.from(text, "latin1");
  const digit = (at: number): number => HEX_VALUES[bytes[at] ?? 0] as number;
  let length = 0;
  for (let at = 0; at < bytes.length; at++) {
    const escaped = text[at] === "%" ? 16 * digit(at + 1) + digit(at + 2) : Number.NaN;
    if (escaped >= 0) at += 2;
    bytes[length++] = escaped >= 0 ? escaped : text[at] === "+" ? plus.charCodeAt(0) : (bytes[at] as number);
  }
  return bytes.subarray(0, length);
}
