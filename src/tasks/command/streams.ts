import { spawn } from "node:child_process";
import type { Readable } from "node:stream";
import { escapedStream } from "../../expressions/charset.ts";
import type { ExecutorContext, LogStream } from "../executor.ts";
import { paced } from "../paced.ts";

// What a command wrote before it exited is in the kernel's buffer, which is far smaller than this and read at once.
// Whatever comes beyond these bounds is from a process that it left in the background.
const DRAIN_LENGTH = 4 * 1024 * 1024;
const DRAIN_MS = 200;

/** Sends a stream to the log at the log's pace. Call the result once the command has exited, to take in the rest. */
export function forward(
  source: Readable,
  name: LogStream,
  context: ExecutorContext,
  observe: (text: string, bytes?: Buffer) => unknown,
): () => Promise<void> {
  let logged: Promise<unknown> = Promise.resolve();
  let drainLeft: number | undefined;
  const closed = new Promise((resolve) => source.once("close", resolve));
  const resume = (): unknown => source.resume();
  const textOf = escapedStream();
  const take = (bytes?: Buffer): void => {
    const pass = (): Promise<unknown> => {
      const text = textOf(bytes);
      return Promise.all([observe(text, bytes), text && context.log(name, text)]);
    };
    logged = logged.then(() => (bytes ? paced(pass) : pass()));
  };
  source.on("error", () => source.destroy());
  source.on("data", (bytes: Buffer) => {
    take(bytes);
    logged.then(resume, resume);
    if (drainLeft === undefined) source.pause();
    else if (bytes.length > drainLeft) discardRest(source);
    else drainLeft -= bytes.length;
  });
  return async () => {
    drainLeft = DRAIN_LENGTH;
    resume();
    // The immediate lets a busy event loop read once more before giving up.
    const timer = setTimeout(() => setImmediate(paced, () => discardRest(source)), DRAIN_MS);
    await closed;
    clearTimeout(timer);
    take();
    await logged;
  };
}

/**
 * Writing to a pipe that nobody reads kills the writer. So a process of its own takes over the reading: it outlives
 * this one, and ends with the last process that the command left in the background.
 */
function discardRest(source: Readable): void {
  if (source.destroyed) return;
  try {
    spawn("cat", { cwd: "/", env: { PATH: process.env.PATH }, detached: true, stdio: [source, "ignore", "ignore"] })
      .on("error", () => {})
      .unref();
  } catch {
    // With no room for another process, the command's result must still be given.
  }
  source.destroy();
}

const TAIL_LENGTH = 2000;

/** Remembers the last line of a stream that is not blank. */
export class LastLine {
  private tail = "";

  add(text: string): void {
    this.tail += text;

    if (this.tail.length > TAIL_LENGTH) this.tail = this.tail.slice(-TAIL_LENGTH).replace(/^\S*/, "…");
  }

  toString(): string {
    return (
      this.tail
        .trim()
        .split(/[\r\n]/)
        .at(-1) ?? ""
    );
  }
}
