import { randomUUID } from "node:crypto";
import { type FileHandle, open, unlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

const OWN_BYTES = 64 * 1024;
/** What all outputs together may have in memory, unless each stays within its own. It is outside the heap. */
const SHARED_BYTES = 64 * 1024 * 1024;

let bytesInMemory = 0;

/**
 * Keeps an output until all of it has come: in memory while there is room, and otherwise in a file. So a half-read
 * output waits for no other, and one that stalls holds up no other.
 */
export class Spool {
  length = 0;
  private chunks: Buffer[] = [];
  private kept = 0;
  private file: FileHandle | undefined;

  constructor(private readonly sharedBytes = SHARED_BYTES) {}

  /** Wait for one call before making the next. */
  async add(bytes: Buffer): Promise<void> {
    this.length += bytes.length;
    this.chunks.push(bytes);
    this.kept += bytes.length;
    bytesInMemory += bytes.length;
    if (this.kept <= OWN_BYTES || (!this.file && bytesInMemory <= this.sharedBytes)) return;
    this.file ??= await openNameless();
    await this.file.appendFile(Buffer.concat(this.chunks));
    this.forget();
  }

  async read(): Promise<Buffer> {
    const written = Buffer.allocUnsafe(this.length - this.kept);
    for (let at = 0; this.file && at < written.length; ) {
      const { bytesRead } = await this.file.read(written, at, written.length - at, at);
      if (bytesRead === 0) throw new Error("The output's temporary file was cut short");
      at += bytesRead;
    }
    return Buffer.concat([written, ...this.chunks]);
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

/** With no name, it is gone once it is closed, also by a crash. */
async function openNameless(): Promise<FileHandle> {
  const path = join(tmpdir(), `baton-${randomUUID()}`);
  const file = await open(path, "wx+", 0o600);
  await unlink(path);
  return file;
}
