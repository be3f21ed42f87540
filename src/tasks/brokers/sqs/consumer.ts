import type { SQS } from "@aws-sdk/client-sqs";
import { withinTime } from "../../abortable.ts";
import type { Consumer, Incoming } from "../broker.ts";
import { describeError } from "./client.ts";
import { incomingOf } from "./messages.ts";

/** The most that SQS takes or gives in one request. */
const BATCH = 10;
const POLL_SECONDS = 10;
/** How long a crashed server's messages stay hidden. If it lapses, a message only comes again, with the same id. */
const VISIBILITY_SECONDS = 15;
const RENEW_MS = 5000;
const ANSWER_MS = 10_000;
const CLOSE_MS = 2000;
const DELETE_TRIES = 3;

type Entry = { Id: string; ReceiptHandle: string | undefined };

/** It reads nothing ahead, so a pause uses up no message's deliveries. */
export class SqsConsumer implements Consumer {
  /** The receipt of each message that has been given and not acknowledged. */
  private readonly held = new Map<Incoming, string | undefined>();
  private readonly closing = new AbortController();
  private readonly renewal = setInterval(() => this.hideHeld(VISIBILITY_SECONDS, RENEW_MS), RENEW_MS).unref();

  constructor(
    private readonly client: SQS,
    private readonly QueueUrl: string,
  ) {}

  /** Rejects unless the queue exists and takes the keys. */
  async check(signal: AbortSignal): Promise<void> {
    const request = { QueueUrl: this.QueueUrl, AttributeNames: ["QueueArn" as const] };
    await ask((options) => this.client.getQueueAttributes(request, options), ANSWER_MS, signal);
  }

  async next(most: number, signal: AbortSignal): Promise<Incoming[]> {
    const request = {
      QueueUrl: this.QueueUrl,
      MaxNumberOfMessages: Math.min(most, BATCH),
      WaitTimeSeconds: POLL_SECONDS,
      VisibilityTimeout: VISIBILITY_SECONDS,
      MessageAttributeNames: ["All"],
      MessageSystemAttributeNames: ["MessageGroupId" as const],
    };
    for (;;) {
      const { Messages = [] } = await ask(
        (options) => this.client.receiveMessage(request, options),
        POLL_SECONDS * 1000 + ANSWER_MS,
        signal,
        this.closing.signal,
      );
      if (Messages.length === 0) continue;
      return Messages.map((message) => {
        const incoming = incomingOf(message);
        this.held.set(incoming, message.ReceiptHandle);
        return incoming;
      });
    }
  }

  async acknowledge(messages: Incoming[]): Promise<void> {
    for (const batch of batchesOf(messages)) {
      await this.delete(this.entriesOf(batch));
      for (const message of batch) this.held.delete(message);
    }
  }

  async close(): Promise<void> {
    clearInterval(this.renewal);
    this.closing.abort();
    await this.hideHeld(0, CLOSE_MS);
    this.held.clear();
    this.client.destroy();
  }

  /** The request succeeds even if some of its entries fail. */
  private async delete(Entries: Entry[], triesLeft = DELETE_TRIES): Promise<void> {
    const request = { QueueUrl: this.QueueUrl, Entries };
    const { Failed = [] } = await ask((options) => this.client.deleteMessageBatch(request, options), ANSWER_MS);
    // A message whose receipt is out of date comes again, and is deleted then.
    const failed = Failed.filter(({ Code }) => Code !== "ReceiptHandleIsInvalid");
    const [first] = failed;
    if (!first) return;
    if (triesLeft === 1) throw new Error(`SQS did not delete a message: ${first.Message ?? first.Code}`);
    const left = Entries.filter((entry) => failed.some(({ Id }) => Id === entry.Id));
    await this.delete(left, triesLeft - 1);
  }

  /** If this fails, the messages only come again sooner or later than was meant. */
  private async hideHeld(VisibilityTimeout: number, withinMs: number): Promise<void> {
    await Promise.allSettled(
      batchesOf([...this.held.keys()]).map((batch) => {
        const Entries = this.entriesOf(batch).map((entry) => ({ ...entry, VisibilityTimeout }));
        const request = { QueueUrl: this.QueueUrl, Entries };
        return ask((options) => this.client.changeMessageVisibilityBatch(request, options), withinMs);
      }),
    );
  }

  private entriesOf(batch: Incoming[]): Entry[] {
    return batch.map((message, at) => ({ Id: `${at}`, ReceiptHandle: this.held.get(message) }));
  }
}

function batchesOf<T>(all: T[]): T[][] {
  return Array.from({ length: Math.ceil(all.length / BATCH) }, (_, at) => all.slice(at * BATCH, (at + 1) * BATCH));
}

function ask<T>(
  call: (options: { abortSignal: AbortSignal }) => Promise<T>,
  withinMs: number,
  ...signals: AbortSignal[]
): Promise<T> {
  return withinTime(withinMs, signals, (abortSignal) =>
    call({ abortSignal }).catch((error: unknown) => {
      abortSignal.throwIfAborted();
      throw new Error(describeError(error));
    }),
  );
}
