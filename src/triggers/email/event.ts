// From a mail's bytes to the event that it fires.
import { Readable } from "node:stream";
import pLimit from "p-limit";
import type { FileReference } from "../../engine/run.ts";
import { overLimit } from "../../expressions/limits.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { BlobError } from "../../store/blobs/content.ts";
import { Spool } from "../../tasks/spool.ts";
import type { Server, TriggerEvent, Unread } from "../kind.ts";
import type { Filter } from "./filter.ts";
import { onThread } from "./thread.ts";

const MAX_SUBJECT_LENGTH = 200;
const SMALL_BYTES = 1024 * 1024;
/** The parser needs a whole mail in memory. Small ones do not wait while a large one's attachments are stored. */
const turns = { small: pLimit(4), large: pLimit(1) };

type Arrived = { uid: number; beginning: Buffer; bytes: AsyncIterable<Buffer> };
type Read = Pick<TriggerEvent, "facts" | "files">;
type Event = Pick<TriggerEvent, "subject" | "facts" | "files" | "refusal" | "unread">;

/** Reads only the beginning of a mail that the filter turns away. */
export async function eventOf(
  mail: Arrived,
  { from, subject: pattern }: Filter,
  server: Server,
  signal: AbortSignal,
): Promise<Event> {
  const { limits } = server;
  const spool = new Spool();
  let subject = `mail ${mail.uid}`;
  try {
    const head = await onThread("readHead", mail.beginning, { from, subject: pattern });
    // It is not meant for this flow, so the record's readers do not get its subject.
    if (head.mismatch)
      return { subject: shortened(head.from) || subject, refusal: new Refusal("conflict", head.mismatch) };
    subject = shortened([head.from, head.subject].filter(Boolean).join(": ")) || subject;
  } catch (error) {
    return { subject, ...(await unread(error, mail.bytes, server, signal)) };
  }
  const chunks = mail.bytes[Symbol.asyncIterator]();
  try {
    // The size that the server gave may be wrong.
    while (spool.length <= limits.mailBytes) {
      const { done, value } = await chunks.next();
      if (done) break;
      await spool.add(value);
    }
    return { subject, ...(await read(spool, server, { signal })) };
  } catch (error) {
    const all = async function* (): AsyncIterable<Buffer> {
      yield* spool.pieces();
      yield* { [Symbol.asyncIterator]: () => chunks };
    };
    return { subject, ...(await unread(error, all(), server, signal)) };
  } finally {
    await spool.close();
  }
}

/** Whoever fires a damaged mail again has seen why it failed, and gets what can be read of it. */
export function reread(mail: Unread, server: Server): Promise<Read> {
  return read(mail, server, { takesDamaged: true });
}

async function read(
  mail: Unread,
  { limits, newFiles }: Server,
  { signal, takesDamaged }: { signal?: AbortSignal; takesDamaged?: boolean },
): Promise<Read> {
  if (mail.length > limits.mailBytes) throw new Refusal("invalid", overLimit("The mail", "mailBytes", limits));
  return turns[mail.length > SMALL_BYTES ? "large" : "small"](async () => {
    signal?.throwIfAborted();
    const { fields, parts, damage } = await onThread("readMail", await mail.read(), limits);
    if (damage && !takesDamaged) throw new Refusal("invalid", `${damage}. Fire it again to use what can be read`);
    const [files, attachments] = [newFiles(), [] as FileReference[]];
    for (const { name, content } of parts)
      attachments.push({ name, ...(await files.put(Readable.from(chunksOf(content)), signal)) });
    return { facts: { email: { ...fields, attachments } }, files };
  });
}

/** Each is hashed and stored without a pause. */
function* chunksOf(content: Uint8Array): Iterable<Uint8Array> {
  for (let at = 0; at < content.length; at += SMALL_BYTES) yield content.subarray(at, at + SMALL_BYTES);
}

/** Keeps a mail that was refused as it came. Any other error is not the mail's fault, and is thrown. */
async function unread(
  refusal: unknown,
  bytes: AsyncIterable<Buffer>,
  server: Server,
  signal: AbortSignal,
): Promise<Event> {
  if (!(refusal instanceof Refusal)) throw refusal;
  const files = server.newFiles();
  try {
    return { refusal, files, unread: await files.put(bytes, signal) };
  } catch (error) {
    if (!(error instanceof BlobError && error.kind === "too large")) throw error;
    return {
      refusal: new Refusal("invalid", `${refusal.message}. The mail is too large to keep, and stays in its folder`),
    };
  }
}

function shortened(text: string): string {
  return [...text.slice(0, 2 * MAX_SUBJECT_LENGTH).replace(/[\p{Cc}\u2028\u2029]+/gu, " ")]
    .slice(0, MAX_SUBJECT_LENGTH)
    .join("");
}
