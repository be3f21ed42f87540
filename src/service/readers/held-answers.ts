import { randomUUID } from "node:crypto";
import { open } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Order } from "./messages.ts";
import { Printed } from "./printed.ts";

const MIB = 1024 * 1024;
const ANSWER_IN_MEMORY_BYTES = MIB;
const MEMORY_BYTES = 16 * MIB;
const CALLER_FILE_BYTES = 4096 * MIB;
const FILE_BYTES = 2 * CALLER_FILE_BYTES;

/** Answers wait here for their callers, the large ones in temporary files, so a slow caller holds no reader. */
export class HeldAnswers {
  private readonly held = new Set<{ caller: string; bytes: number; isInMemory: boolean }>();

  roomFor(caller: string): Order["room"] {
    const room = { memory: MEMORY_BYTES, files: FILE_BYTES, own: CALLER_FILE_BYTES };
    for (const answer of this.held) {
      room[answer.isInMemory ? "memory" : "files"] -= answer.bytes;
      if (!answer.isInMemory && answer.caller === caller) room.own -= answer.bytes;
    }
    return {
      memoryBytes: Math.min(room.memory, ANSWER_IN_MEMORY_BYTES),
      file: join(tmpdir(), `baton-answer-${randomUUID()}`),
      fileBytes: Math.min(room.files, room.own),
    };
  }

  /** The file may be deleted once this resolves. */
  async hold(caller: string, { bytes, body }: { bytes: number; body?: Buffer }, file: string): Promise<Printed> {
    const stream = body ? undefined : (await open(file)).createReadStream();
    const answer = { caller, bytes, isInMemory: !stream };
    this.held.add(answer);
    return new Printed(stream ?? (body as Buffer), bytes, () => {
      this.held.delete(answer);
      stream?.destroy();
    });
  }
}
