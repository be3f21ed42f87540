import type { Address, Attachment, Email } from "postal-mime";
import { groupBy } from "../../expressions/group-by.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { type Limits, overLimit, payloadProblem } from "../../expressions/limits.ts";
import { OutOfTime, withTimeLimit } from "../../expressions/time-limit.ts";
import { fileNamer } from "./file-names.ts";
import { type Filter, mismatchOf } from "./filter.ts";
import { parseMime } from "./mime.ts";

const MATCH_MS = 1000;
const MAX_HEAD_BYTES = 128 * 1024;
const [CR, LF] = [13, 10];
const REPLACEMENT = "\uFFFD";

interface Mail {
  /** `trigger.email`, but for its attachments. */
  fields: JsonObject;
  parts: { name: string; content: Uint8Array }[];
  /** Why these may not be what was sent. */
  damage?: string;
}

export async function readHead(
  beginning: Uint8Array,
  filter: Filter,
): Promise<{ from: string; subject: string; mismatch?: string }> {
  const mail = await parseMime(headOf(withLineFeeds(bufferOf(beginning))));
  const [[from = ""], { subject = "" }] = [addressesIn(mail.from), mail];
  try {
    return { from, subject, mismatch: withTimeLimit(MATCH_MS, () => mismatchOf(filter, from, subject)) };
  } catch (error) {
    throw error instanceof OutOfTime ? new Error('"from" or "subject" takes too long to match this mail') : error;
  }
}

export async function readMail(bytes: Uint8Array, limits: Limits): Promise<Mail> {
  const mail = await parseMime(withLineFeeds(bufferOf(bytes)));
  const headers = [...groupBy(mail.headers, ({ key }) => key)];
  const fields = {
    id: mail.messageId ?? null,
    from: addressesIn(mail.from)[0] ?? "",
    from_name: mail.from?.name ?? "",
    to: addressesIn(mail.to),
    cc: addressesIn(mail.cc),
    reply_to: addressesIn(mail.replyTo),
    subject: mail.subject ?? "",
    date: new Date(mail.date ?? "").toJSON(),
    headers: Object.fromEntries(headers.map(([key, all]) => [key, all.map(({ value }) => value).join("\n")])),
    text: mail.text ?? "",
    html: mail.html ?? null,
  };
  const problem = payloadProblem("The mail's text", fields, limits);
  if (problem) throw new Error(problem);
  const nameOf = fileNamer();
  // The logo in a signature must not be the first attachment.
  const parts = mail.attachments
    .toSorted((a, b) => Number(isEmbedded(a)) - Number(isEmbedded(b)))
    .map(({ filename, mimeType, content }) => ({
      name: nameOf(filename, mimeType),
      content: new Uint8Array(content as ArrayBuffer),
    }));
  const large = parts.find(({ content }) => content.length > limits.fileBytes);
  if (large) throw new Error(overLimit(`The attachment ${JSON.stringify(large.name)}`, "fileBytes", limits));
  return { fields, parts, damage: damageOf(mail, bufferOf(bytes)) };
}

function headOf(bytes: Buffer): Buffer {
  const beginning = bytes.subarray(0, MAX_HEAD_BYTES);
  return beginning.subarray(0, /\n\r?\n/.exec(beginning.toString("latin1"))?.index);
}

/** Mends in place a mail whose lines end in CR alone, which the parser would take for one long header. */
function withLineFeeds(bytes: Buffer): Buffer {
  if (/\r\r[^\r\n]/.test(headOf(bytes).toString("latin1")))
    for (let at = bytes.indexOf(CR); at >= 0; at = bytes.indexOf(CR, at + 1)) if (bytes[at + 1] !== LF) bytes[at] = LF;
  return bytes;
}

function damageOf(
  { headers, subject, text, html, misfit }: Email & { misfit?: string },
  bytes: Buffer,
): string | undefined {
  if (!/^[!-9;-~]+[ \t]*:/m.test(bytes.toString("latin1", 0, 1000)) || headers.length === 0)
    return "The mail has no headers";
  const type = headers.find(({ key }) => key === "content-type")?.value ?? "";
  const [, quoted, bare] = /;\s*boundary\s*=\s*(?:"([^"]+)"|([^\s;"]+))/i.exec(type) ?? [];
  if (/^multipart\//i.test(type) && !bytes.includes(`${quoted ?? bare ?? ""}--`))
    return "The mail is cut short or malformed, since its parts have no closing boundary";
  if (misfit && [subject, text, html].some((each) => each?.includes(REPLACEMENT)))
    return `The mail says that it is ${misfit.toUpperCase()} text, and is not`;
  // So the parser gives the few charsets that it knows and refuses, such as ISO-2022-KR.
  return text?.trim() === REPLACEMENT ? "The mail is in a charset that Baton cannot read" : undefined;
}

function isEmbedded({ related, disposition }: Attachment): boolean {
  return related === true && disposition !== "attachment";
}

function addressesIn(list: Address | Address[] = []): string[] {
  return [list].flat().flatMap((each) => (each.group ?? [each]).flatMap(({ address }) => address || []));
}

function bufferOf(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}
