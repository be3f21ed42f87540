// What holds a secret is stored twice in one column: masked, as JSON that searches read, and on a second line encrypted.

import { deflateRawSync, inflateRawSync } from "node:zlib";
import { maskedRecord } from "../engine/masked.ts";
import type { Attempt, RunHead } from "../engine/run.ts";
import { parseJson, stringifyJson, stringifyPayloads } from "../expressions/json.ts";
import { MASKED, type Mask, maskOf, NO_MASK } from "../expressions/mask.ts";
import { type RecordType, upgraded, withFormat } from "./formats.ts";
import type { Keyring } from "./keyring.ts";
import type { LogEntry, StoredMessage } from "./run-records.ts";

const LABEL = "data";
/**
 * The second line has a control character for each half of a byte. JSON has none, and a search escapes those that it is
 * given, so it never matches there by chance.
 */
const ZERO = 0x10;

/** Gives the texts to store for what one run holds. Without masks they are plain JSON. */
export class Sealer {
  readonly mask: Mask;

  constructor(
    private readonly keyring: Keyring,
    masks: string[] | undefined,
  ) {
    this.mask = maskOf(masks);
  }

  payload(value: unknown, isSecret = false): string {
    if (isSecret && value !== null) return this.text(value, MASKED, stringifyPayloads);
    return this.text(value, this.mask === NO_MASK ? value : this.mask.json(value), stringifyPayloads);
  }

  record(type: "run" | "attempt", record: Partial<RunHead> | Partial<Attempt>): string {
    return this.recordText(type, record, this.mask === NO_MASK ? record : maskedRecord(record, this.mask));
  }

  /** Any entry may have a piece of a secret, which only the entries beside it would show. */
  logEntry(entry: LogEntry): string {
    return this.recordText("log", entry, this.mask === NO_MASK ? entry : { ...entry, text: MASKED });
  }

  /** Nothing searches messages, and without the key it is enough to know which call has ended. */
  message({ body, masks }: StoredMessage): string {
    if (!masks) return this.recordText("message", body, body);
    const call = body.type === "childEnded" && { attempt: body.attempt, child: body.child };
    return this.recordText("message", { ...body, masks }, { type: body.type, ...call });
  }

  /** Nothing reads an event that a trigger keeps without opening it. */
  event(event: object): string {
    return this.recordText("event", event, this.mask === NO_MASK ? event : {});
  }

  private recordText(type: RecordType, record: unknown, masked: unknown): string {
    const stored = withFormat(type, record);
    return this.text(stored, masked === record ? stored : withFormat(type, masked));
  }

  private text(value: unknown, masked: unknown, stringify: (value: unknown) => string = stringifyJson): string {
    const text = stringify(value);
    if (masked === value) return text;
    const bytes = this.keyring.seal(LABEL, deflateRawSync(text, { level: 1 }));
    const halves = Buffer.allocUnsafe(2 * bytes.length);
    for (let at = 0; at < halves.length; at++) halves[at] = ZERO + (((bytes[at >> 1] ?? 0) >> (4 * (at & 1))) & 15);
    return `${stringify(masked)}\n${halves.toString("latin1")}`;
  }
}

export function isSealed(stored: string): boolean {
  return stored.charCodeAt(stored.length - 1) < 2 * ZERO;
}

/** Reads what a `Sealer` gave. Where it lacks the key, it gives the masked value and takes note. */
export class Opener {
  hasFailed = false;

  /** Without a keyring it opens nothing. */
  constructor(private readonly keyring?: Keyring) {}

  record<T>(type: RecordType, stored: string): T {
    return upgraded(type, this.read(stored));
  }

  read<T>(stored: string): T {
    return parseJson(this.json(stored)) as T;
  }

  json(stored: string): string {
    if (!isSealed(stored)) return stored;
    const split = stored.lastIndexOf("\n");
    const bytes = Buffer.alloc((stored.length - split - 1) / 2);
    const half = (at: number): number => stored.charCodeAt(split + 1 + at) - ZERO;
    for (let at = 0; at < bytes.length; at++) bytes[at] = half(2 * at) + (half(2 * at + 1) << 4);
    const opened = this.keyring?.open(LABEL, bytes);
    this.hasFailed ||= !opened;
    return opened ? inflateRawSync(opened).toString() : stored.slice(0, split);
  }
}
