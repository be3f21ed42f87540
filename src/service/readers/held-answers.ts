import { randomUUID } from "node:crypto";
import { open } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BUDGETS } from "../../runtime/budgets.ts";
import type { Order } from "./messages.ts";
import { Printed } from "./printed.ts";

const MIB = 1024 * 1024;
const CALLER_FILE_BYTES = 4096 * MIB;
const FILE_BYTES = 2 * CALLER_FILE_BYTES;
/** A socket takes an answer of this size at once. */
export const SMALL_ANSWER_BYTES = 64 * 1024;

let bytesInMemory = 0;

/** Counts an answer that waits in memory for its caller. Returns what releases it. */
export function holdInMemory(bytes: number): () => void {
  let held = bytes;
  bytesInMemory += held;
  return () => {
    bytesInMemory -= held;
    held = 0;
  };
}

/** How large the next answer in memory may be. It shrinks once slow callers have used up the budget. */
export function roomInMemory(): number {
  return bytesInMemory < BUDGETS.answers ? MIB : SMALL_ANSWER_BYTES;
}

/** Large answers wait for their callers in temporary files, so a slow caller holds neither a reader nor memory. */
export class HeldAnswers {
  private readonly files = new Set<{ caller: string; bytes: number }>();

  roomFor(caller: string): Order["room"] {
    let [all, own] = [FILE_BYTES, CALLER_FILE_BYTES];
    for (const file of this.files) {
      all -= file.bytes;
      if (file.caller === caller) own -= file.bytes;
    }
    const file = join(tmpdir(), `baton-answer-${randomUUID()}`);
    return { memoryBytes: roomInMemory(), file, fileBytes: Math.min(all, own) };
  }

  /** The file may be deleted once this resolves. */
  async hold(caller: string, { bytes, body }: { bytes: number; body?: Buffer }, path: string): Promise<Printed> {
    if (body) return new Printed(body, bytes, holdInMemory(bytes));
    const [stream, file] = [(await open(path)).createReadStream(), { caller, bytes }];
    this.files.add(file);
    return new Printed(stream, bytes, () => {
      this.files.delete(file);
      stream.destroy();
    });
  }
}
