import type { IncomingHttpHeaders } from "node:http";
import { charsetOf, decodeText } from "../../expressions/charset.ts";
import { type Json, type JsonObject, parseJson } from "../../expressions/json.ts";
import { type Limits, payloadProblem } from "../../expressions/limits.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { contentText, decompress, percentDecode } from "../../tasks/http/content.ts";

const SUBJECT = "The request's body";

/** What a webhook's flow gets as `trigger.body`. */
export async function readHookBody(sent: Buffer, headers: IncomingHttpHeaders, limits: Limits): Promise<Json> {
  const { "content-type": type = "", "content-encoding": encoding = "" } = headers;
  try {
    const bytes = await decompress(sent, encoding, SUBJECT, limits);
    const isMultipart = /^multipart\/form-data/i.test(type);
    const body = isMultipart ? await readMultipart(bytes, type, limits) : readPlain(bytes, type);
    const problem = payloadProblem(SUBJECT, body, limits);
    if (problem) throw new Error(problem);
    return body;
  } catch (error) {
    throw new Refusal("invalid", (error as Error).message);
  }
}

/** JSON if it is that, whatever its label, since curl labels everything as a form. */
function readPlain(bytes: Buffer, type: string): Json {
  const text = decodeText(bytes, SUBJECT, charsetOf(type));
  try {
    return parseJson(text || "null");
  } catch (error) {
    if (/json/i.test(type)) throw new Error(`${SUBJECT} is not JSON: ${(error as Error).message}`);
    return /x-www-form-urlencoded/i.test(type) ? readForm(bytes, charsetOf(type)) : text;
  }
}

/** `URLSearchParams` knows only UTF-8, and replaces what is not. */
function readForm(bytes: Buffer, charset: string | undefined): Json {
  const read = (part: string): string => decodeText(percentDecode(part.replaceAll("+", " ")), SUBJECT, charset);
  const fields = Array.from(
    bytes.toString("latin1").matchAll(/(?=[^&])([^&=]*)=?([^&]*)/g),
    ([, name = "", value = ""]): [string, string] => [read(name), read(value)],
  );
  const [name, value = ""] = fields[0] ?? [];
  try {
    // GitHub's forms have their JSON in this field.
    return name === "payload" ? parseJson(value) : mapOf(fields);
  } catch {
    return mapOf(fields);
  }
}

async function readMultipart(bytes: Buffer, type: string, { payloadBytes }: Limits): Promise<Json> {
  const { getMultipartBoundary, parseMultipart } = await import("@remix-run/multipart-parser");
  const fields: [string, Json][] = [];
  try {
    const boundary = getMultipartBoundary(type);
    if (!boundary) throw new Error("its content type names no boundary");
    const parts = parseMultipart(bytes, { boundary, maxFileSize: payloadBytes, maxParts: 10_000 });
    for (const { name = "", isFile, filename = null, headers, bytes: content } of parts) {
      const partType = headers["content-type"];
      if (isFile) fields.push([name, { filename, type: partType ?? null, ...fileBody(content, partType) }]);
      else fields.push([name, decodeText(content, `the field "${name}"`, charsetOf(partType) ?? charsetOf(type))]);
    }
  } catch (error) {
    throw new Error(`${SUBJECT} cannot be read as a multipart form: ${(error as Error).message}`);
  }
  return mapOf(fields);
}

function fileBody(content: Uint8Array, type: string | undefined): JsonObject {
  const body = contentText(content, type);
  return body === undefined ? { body_base64: Buffer.from(content).toString("base64") } : { body };
}

/** A name that is repeated gives a list. */
function mapOf(fields: [name: string, value: Json][]): JsonObject {
  const byName = new Map<string, [Json, ...Json[]]>();
  for (const [name, value] of fields) {
    const earlier = byName.get(name);
    if (earlier) earlier.push(value);
    else byName.set(name, [value]);
  }
  return Object.fromEntries([...byName].map(([name, values]) => [name, values.length > 1 ? values : values[0]]));
}
