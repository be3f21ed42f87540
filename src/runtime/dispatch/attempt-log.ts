import { type Limits, overLimit } from "../../expressions/limits.ts";
import { type Mask, NO_MASK } from "../../expressions/mask.ts";
import type { LogStream } from "../../tasks/executor.ts";
import type { ByteBudget } from "../byte-budget.ts";

const MAX_TAIL_BYTES = 1024 * 1024;
const ENTRY_CHARACTERS = 64 * 1024;
/** A writer is made to wait once this much is not yet on disk. */
const MAX_UNSTORED_CHARACTERS = 1024 * 1024;

export type Chunk = { stream: LogStream | "baton"; text: string };

function tailRoom({ logBytes }: Limits): number {
  return Math.min(MAX_TAIL_BYTES, Math.floor(logBytes / 2));
}

/** Whether a log of this size has just its head, which ends before the first character that does not fit. */
export function isHeadFull(storedBytes: number, limits: Limits): boolean {
  const room = limits.logBytes - tailRoom(limits) - storedBytes;
  return room >= 0 && room < 4;
}

/** One attempt's output on its way to the store. Past the limit, its head and its tail are kept. */
export class AttemptLog {
  /** Text is masked first, so that neither a chunk's end nor the cut at the limit leaves half a secret. */
  private readonly masks: Record<LogStream, ReturnType<Mask["stream"]>>;
  private readonly tailRoom: number;
  private headRoom: number;
  private unstored: Chunk[] = [];
  private unstoredCharacters = 0;
  private storing: Promise<void> | undefined;
  private tail: { stream: Chunk["stream"]; bytes: Buffer }[] = [];
  private tailBytes = 0;
  private cutBytes = 0;

  /** `store` must not reject. `budget` bounds what all the logs that share it store at once. */
  constructor(
    private readonly limits: Limits,
    private readonly store: (chunks: Chunk[]) => Promise<unknown>,
    mask: Pick<Mask, "stream"> = NO_MASK,
    private readonly budget?: ByteBudget,
  ) {
    this.masks = { stdout: mask.stream(), stderr: mask.stream() };
    this.tailRoom = tailRoom(limits);
    this.headRoom = limits.logBytes - this.tailRoom;
  }

  async write(stream: LogStream, text: string | undefined): Promise<void> {
    const bytes = Buffer.from(this.masks[stream](text));
    const kept = boundary(bytes, this.headRoom, -1);
    this.headRoom = kept === bytes.length ? this.headRoom - kept : 0;
    if (kept > 0) this.append({ stream, text: bytes.toString("utf8", 0, kept) });
    if (kept < bytes.length) this.addToTail(stream, bytes.subarray(kept));
    if (this.isAhead) await this.storing;
  }

  /** Resolves when all that is kept is on disk. */
  async close(): Promise<void> {
    await Promise.all([this.write("stdout", undefined), this.write("stderr", undefined)]);
    const notice = `\n[${overLimit("The log", "logBytes", this.limits)}: ${this.cutBytes} bytes are left out here]\n`;
    if (this.cutBytes > 0) this.append({ stream: "baton", text: notice });
    for (const { stream, bytes } of this.tail) {
      this.append({ stream, text: bytes.toString() });
      if (this.isAhead) await this.storing;
    }
    await this.storing;
  }

  private get isAhead(): boolean {
    return this.unstoredCharacters > (this.budget?.isCrowded ? ENTRY_CHARACTERS : MAX_UNSTORED_CHARACTERS);
  }

  private addToTail(stream: Chunk["stream"], bytes: Buffer): void {
    this.tail.push({ stream, bytes });
    this.tailBytes += bytes.length;
    for (let oldest = this.tail[0]; oldest && this.tailBytes > this.tailRoom; oldest = this.tail[0]) {
      const cut = boundary(oldest.bytes, this.tailBytes - this.tailRoom, 1);
      this.tailBytes -= cut;
      this.cutBytes += cut;
      oldest.bytes = oldest.bytes.subarray(cut);
      if (oldest.bytes.length === 0) this.tail.shift();
    }
  }

  private append(chunk: Chunk): void {
    const last = this.unstored.at(-1);
    if (last?.stream === chunk.stream && last.text.length < ENTRY_CHARACTERS) last.text += chunk.text;
    else this.unstored.push(chunk);
    this.unstoredCharacters += chunk.text.length;
    this.storing ??= this.storeAll();
  }

  private async storeAll(): Promise<void> {
    while (this.unstored.length > 0) {
      const [chunks, characters] = [this.unstored, this.unstoredCharacters];
      this.unstored = [];
      this.unstoredCharacters = 0;
      const release = this.budget && (await this.budget.take(characters));
      await this.store(chunks);
      release?.();
    }
    this.storing = undefined;
  }
}

/** The nearest offset, in the given direction, that is not inside a character. */
function boundary(bytes: Buffer, offset: number, direction: 1 | -1): number {
  let at = Math.min(offset, bytes.length);
  while (((bytes[at] ?? 0) & 0xc0) === 0x80) at += direction;
  return at;
}
