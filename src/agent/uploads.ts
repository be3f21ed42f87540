import type { AnswerOf, RequestOf } from "../client/routes.ts";
import type { Outcome } from "../engine/run.ts";
import { messageOf } from "../engine/run-ending.ts";
import { stringifyJson } from "../expressions/json.ts";
import type { Chunk } from "../runtime/dispatch/attempt-log.ts";
import { encryptOutput } from "../service/agents/parts.ts";
import { type AgentRoute, type Failure, TOO_LARGE } from "./link.ts";

/** The most is within the 1 MiB that nginx takes by default. */
const REQUEST_BYTES = { least: 1024, most: 1_000_000 };

/** Asks the server about one claim. */
export type Tell = <At extends AgentRoute>(
  at: At,
  body: Omit<RequestOf<At>, "id" | "claims">,
  signal?: AbortSignal,
) => Promise<AnswerOf<At>>;

/** Sends what one attempt has made, in requests that are small enough for whatever stands in front of the server. */
export class Uploads {
  private mostBytes = REQUEST_BYTES.most;
  private batches = 0;
  private pieces = 0;

  constructor(private readonly tell: Tell) {}

  /** Never rejects. */
  async log(all: Chunk[]): Promise<void> {
    const send = (chunks: Chunk[]): Promise<unknown> =>
      this.tell("POST /v1/agent/log", { batch: ++this.batches, chunks });
    await this.inParts(all, halveChunks, send)
      .catch((error: unknown) => send([{ stream: "baton", text: `\n[Output is missing here: ${messageOf(error)}]\n` }]))
      .catch(() => {});
  }

  /** The receiver of a copy takes pieces of any size. */
  piece(whole: string, signal: AbortSignal): Promise<void> {
    return this.inParts(whole, halveBase64, async (body) => {
      while (!(await this.tell("POST /v1/agent/piece", { n: this.pieces, body }, signal)).isDone);
      this.pieces++;
    });
  }

  async result(outcome: Outcome): Promise<void> {
    const sendWhole = (): Promise<unknown> => this.tell("POST /v1/agent/result", { outcome });
    if (await this.sendIfItFits(outcome, sendWhole)) return;
    const { output = null, ...rest } = outcome;
    const { key, text } = encryptOutput(output);
    let offset = 0;
    try {
      await this.inParts(text, halveBase64, async (body) => {
        await this.tell("POST /v1/agent/part", { offset, body });
        offset += body.length;
      });
    } catch (error) {
      if ((error as Failure).status !== 404) throw error;
      // A server of 0.1.0 takes a result only whole.
      return void (await sendWhole().catch((refusal: unknown) => {
        throw new Error(`${messageOf(refusal)} Or upgrade the server, which then takes a result in parts.`);
      }));
    }
    await this.tell("POST /v1/agent/result", { outcome: rest, parted: { key, length: text.length } });
  }

  private async inParts<T>(whole: T, split: (whole: T) => T[], send: (part: T) => Promise<unknown>): Promise<void> {
    if (await this.sendIfItFits(whole, send)) return;
    for (const half of split(whole)) await this.inParts(half, split, send);
  }

  /** Gives false if it is too large, which it may take a refusal to find out. */
  private async sendIfItFits<T>(value: T, send: (value: T) => Promise<unknown>): Promise<boolean> {
    const bytes = Buffer.byteLength(stringifyJson(value));
    if (bytes > this.mostBytes) return false;
    try {
      await send(value);
      return true;
    } catch (error) {
      if ((error as Failure).status !== TOO_LARGE || bytes <= REQUEST_BYTES.least) throw error;
      this.mostBytes = Math.max(REQUEST_BYTES.least, bytes / 2);
      return false;
    }
  }
}

function halveBase64(text: string): string[] {
  const middle = 4 * Math.floor(text.length / 8);
  return [text.slice(0, middle), text.slice(middle)];
}

function halveChunks(chunks: Chunk[]): Chunk[][] {
  const [only] = chunks;
  if (chunks.length > 1 || !only) return halve(chunks);
  return halve([...only.text]).map((characters) => [{ ...only, text: characters.join("") }]);
}

function halve<T>(items: T[]): T[][] {
  const middle = Math.floor(items.length / 2);
  return [items.slice(0, middle), items.slice(middle)];
}
