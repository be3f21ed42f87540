import type { CallMessage, RunEvent } from "../engine/events.ts";
import type { Store, StoredMessage } from "../store/store.ts";
import type { Chores } from "./chores.ts";
import type { Committer } from "./committer.ts";
import type { Definitions } from "./definitions.ts";
import { Refusal } from "./refusal.ts";
import { startRun } from "./starter.ts";

/** The messages that the recipient sent in turn. */
type Delivery = Promise<StoredMessage[] | undefined>;

/**
 * Delivers the messages between runs. An event is taken from the store and deleted under its recipient's lock, so it
 * arrives once and in its sender's order, whichever servers try. Calls and notices may arrive again.
 */
export class Mail {
  private readonly store: Store;
  private readonly committer: Committer;
  private readonly definitions: Definitions;
  private readonly chores: Chores;
  private readonly underWay = new Map<string, Delivery>();
  private seenWaiting = new Set<string>();

  constructor(store: Store, committer: Committer, definitions: Definitions, chores: Chores) {
    this.store = store;
    this.committer = committer;
    this.definitions = definitions;
    this.chores = chores;
  }

  post(message: StoredMessage): Delivery | undefined {
    const { id } = message;
    if (this.chores.isClosing || this.underWay.has(id)) return this.underWay.get(id);
    const delivery = this.chores
      .start(this.chores.insist(() => this.deliver(message)))
      .finally(() => this.underWay.delete(id));
    this.underWay.set(id, delivery);
    return delivery;
  }

  /** Posts the stored messages that nobody has delivered since the last time. */
  async adopt(limit: number): Promise<void> {
    const waiting = await this.store.undeliveredMessages({ limit });
    for (const message of waiting) if (this.seenWaiting.has(message.id)) this.post(message);
    this.seenWaiting = new Set(waiting.map(({ id }) => id));
  }

  /** A caller shows its child's id at once. If the call is still on its way, this resolves when the child has started. */
  async awaitStart(run: string): Promise<void> {
    for (const message of await this.store.undeliveredMessages({ to: run }))
      if (message.body.type === "call") await this.post(message);
  }

  /** Resolves once these messages have arrived, and those that they set off, up to so many runs away. */
  async delivered(messages: StoredMessage[], hops: number): Promise<void> {
    if (hops > 0)
      await Promise.all(messages.map(async ({ id }) => this.delivered((await this.underWay.get(id)) ?? [], hops - 1)));
  }

  private async deliver({ id, to, body }: StoredMessage): Delivery {
    if (body.type === "call") return this.call(id, to, body);
    if (body.type !== "notice") return this.emptyInbox(to);
    await this.definitions.dialect(body.dialect).receive?.(body.payload, id);
    return this.committer.submit({ run: to, isChore: true, apply: (batch) => void batch.deleteMessage(id) });
  }

  private async emptyInbox(run: string): Delivery {
    for (;;) {
      const { sent, isEmpty } = await this.committer.submit({
        run,
        isChore: true,
        readsInbox: true,
        apply: (batch) => ({ isEmpty: batch.deliverInbox(run), sent: batch.get(run)?.messages }),
      });
      if (isEmpty) return sent;
    }
  }

  private async call(message: string, child: string, body: CallMessage): Delivery {
    const { call, caller, wait, depth, guarded } = body;
    const attempt = caller?.attempt ?? 0;
    let answer: RunEvent | undefined;
    try {
      const launch = await this.definitions.dialect(call.dialect).launch(call, guarded);
      const isAnswered = wait || !caller;
      const id = await startRun(this.committer, this.definitions, {
        id: child,
        launch: { ...launch, depth, parent: wait ? caller : undefined },
        by: caller?.run,
        view: ({ run }) => run.head.id,
        call: { message, isAnswered },
      });
      if (isAnswered && id === child) return undefined;
      if (wait) answer = { type: "childFound", attempt, child, existing: id };
      else answer = { type: "childEnded", attempt, child, outcome: { status: "succeeded", output: { id } } };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      // Another server may have started it, before the flow was removed.
      const exists = await this.committer.submit({
        run: child,
        isChore: true,
        apply: (batch) => batch.get(child) !== undefined,
      });
      if (!caller && !exists) this.chores.report(new Error(`Could not start "${call.flow}": ${error.message}`));
      if (!exists) answer = { type: "childEnded", attempt, child, outcome: { status: "failed", error: error.message } };
      else if (!wait)
        answer = { type: "childEnded", attempt, child, outcome: { status: "succeeded", output: { id: child } } };
    }
    const run = caller?.run ?? child;
    return this.committer.submit({
      run,
      isChore: true,
      apply(batch) {
        const live = caller && batch.get(run);
        batch.deleteMessage(message);
        return answer && live?.send(answer) ? live.messages : undefined;
      },
    });
  }
}
