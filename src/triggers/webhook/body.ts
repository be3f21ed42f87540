import type { IncomingHttpHeaders } from "node:http";
import pLimit from "p-limit";
import { charsetOf, decodeText } from "../../expressions/charset.ts";
import type { Json, JsonObject } from "../../expressions/json.ts";
import { type Limits, payloadProblem } from "../../expressions/limits.ts";
import { type Reading, readJson, unlessSyntax } from "../../expressions/read-json.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { contentText, decompress, percentDecode } from "../../tasks/http/content.ts";

const SUBJECT = "The request's body";
const MAX_FIELDS = 10_000;
/** A compressed body is not counted at its full size until it has been expanded. */
const expansions = pLimit(2);

/** What a webhook's flow gets as `trigger.body`. */
export async function readHookBody(
  sent: Buffer,
  headers: IncomingHttpHeaders,
  limits: Limits,
  admit: Reading["admit"],
): Promise<Json> {
  const { "content-type": type = "", "content-encoding": encoding = "" } = headers;
  const read = async (): Promise<Json> => {
    const bytes = await decompress(sent, encoding, SUBJECT, limits);
    if (!/^multipart\/form-data/i.test(type)) return readPlain(bytes, type, limits, admit);
    await admit?.(2 * bytes.length);
    return readMultipart(bytes, type, limits);
  };
  try {
    const body = await (encoding ? expansions(read) : read());
    const problem = payloadProblem(SUBJECT, body, limits);
    if (problem) throw new Error(problem);
    return body;
  } catch (error) {
    throw new Refusal("invalid", (error as Error).message);
  }
}

/** JSON if it is that, whatever its label, since curl labels everything as a form. */
async function readPlain(bytes: Buffer, type: string, limits: Limits, admit: Reading["admit"]): Promise<Json> {
  const text = decodeText(bytes, SUBJECT, charsetOf(type));
  const isForm = /x-www-form-urlencoded/i.test(type);
  // A form is admitted for the JSON that it holds.
  if (isForm && text.startsWith("payload=")) return readForm(bytes, charsetOf(type), limits, admit);
  try {
    return await readJson(text || "null", SUBJECT, limits, { admit });
  } catch (error) {
    unlessSyntax(error);
    if (/json/i.test(type)) throw new Error(`${SUBJECT} is not JSON: ${(error as Error).message}`);
    return isForm ? readForm(bytes, charsetOf(type), limits) : text;
  }
}

/** `URLSearchParams` knows only UTF-8, and replaces what is not. */
async function readForm(
  bytes: Buffer,
  charset: string | undefined,
  limits: Limits,
  admit?: Reading["admit"],
): Promise<Json> {
  const read = (part: string): string => decodeText(percentDecode(part, " "), SUBJECT, charset);
  const fields: [string, string][] = [];
  for (const [, name = "", value = ""] of bytes.toString("latin1").matchAll(/(?=[^&])([^&=]*)=?([^&]*)/g))
    if (fields.push([read(name), read(value)]) > MAX_FIELDS)
      throw new Error(`${SUBJECT} is a form with more than ${MAX_FIELDS} fields`);
  const [name, value = ""] = fields[0] ?? [];
  // GitHub's forms have their JSON in this field.
  const json = name === "payload" ? await readJson(value, SUBJECT, limits, { admit }).catch(unlessSyntax) : undefined;
  return json === undefined ? mapOf(fields) : json;
}

async function readMultipart(bytes: Buffer, type: string, { payloadBytes }: Limits): Promise<Json> {
  const { getMultipartBoundary, parseMultipart } = await import("@remix-run/multipart-parser");
  const fields: [string, Json][] = [];
  try {
    const boundary = getMultipartBoundary(type);
    if (!boundary) throw new Error("its content type names no boundary");
    const parts = parseMultipart(bytes, { boundary, maxFileSize: payloadBytes, maxParts: MAX_FIELDS });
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
