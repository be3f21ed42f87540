import { randomUUID } from "node:crypto";
import { type FileHandle, open, unlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pLimit from "p-limit";

/** An output of up to this size never goes to a file. */
const OWN_BYTES = 64 * 1024;
/** What all outputs together may have in memory. It is outside the heap. */
const SHARED_BYTES = 64 * 1024 * 1024;

let bytesInMemory = 0;
/** The other outputs are not read meanwhile, so a turn of the event loop takes in only a few of them. */
const writing = pLimit(2);

/**
 * Keeps an output until all of it has come: in memory, or in a temporary file if many come at once. So a half-read
 * output waits for no other, and one that stalls holds up no other.
 */
export class Spool {
  length = 0;
  /** Why the file cannot be written. All that comes after that stays in memory. */
  fileError: Error | undefined;
  /** What follows the part that is in the file. */
  private chunks: Buffer[] = [];
  private kept = 0;
  private file: FileHandle | undefined;

  constructor(private readonly sharedBytes = SHARED_BYTES) {}

  /** Never rejects. Wait for one call before making the next. */
  async add(bytes: Buffer): Promise<void> {
    this.length += bytes.length;
    this.chunks.push(bytes);
    this.kept += bytes.length;
    bytesInMemory += bytes.length;
    if (this.fileError || this.kept <= OWN_BYTES || (!this.file && bytesInMemory <= this.sharedBytes)) return;
    try {
      await writing(async () => {
        this.file ??= await openNameless();
        await this.file.appendFile(Buffer.concat(this.chunks));
      });
      this.forget();
    } catch (error) {
      // The task has had its effect, so a full or read-only disk must not cost its result.
      this.fileError = error as Error;
    }
  }

  async read(): Promise<Buffer> {
    const whole = Buffer.allocUnsafe(this.length);
    const written = this.length - this.kept;
    let at = 0;
    while (this.file && at < written) {
      const { bytesRead } = await this.file.read(whole, at, written - at, at);
      if (bytesRead === 0) throw new Error("The output's temporary file was cut short");
      at += bytesRead;
    }
    for (const chunk of this.chunks) at += chunk.copy(whole, at);
    return whole;
  }

  /** As `read`, a piece at a time. */
  async *pieces(): AsyncIterable<Buffer> {
    const { chunks, file } = this;
    if (file) yield* file.createReadStream({ start: 0 });
    yield* chunks;
  }

  async close(): Promise<void> {
    this.forget();
    await this.file?.close();
  }

  private forget(): void {
    bytesInMemory -= this.kept;
    [this.chunks, this.kept] = [[], 0];
  }
}

/** It loses its name while it is empty, so no crash leaves an output behind. */
export async function openNameless(folder = tmpdir()): Promise<FileHandle> {
  const path = join(folder, `baton-${randomUUID()}`);
  const file = await open(path, "wx+", 0o600);
  await unlink(path);
  return file;
}
