import type { CallMessage, RunEvent } from "../engine/events.ts";
import type { StoredMessage } from "../store/store.ts";
import type { Chores } from "./chores.ts";
import type { Committer } from "./committer.ts";
import type { Definitions } from "./definitions.ts";
import { Refusal } from "./refusal.ts";
import { startRun } from "./starter.ts";

/** Delivers the messages between runs. None overtakes the call that starts its recipient. */
export class Mail {
  private readonly committer: Committer;
  private readonly definitions: Definitions;
  private readonly chores: Chores;
  /** By message. Each gives the messages that its recipient sent in turn. */
  private readonly underWay = new Map<string, Promise<StoredMessage[] | undefined>>();
  /** By the run that is being started. */
  private readonly starting = new Map<string, Promise<unknown>>();

  constructor(committer: Committer, definitions: Definitions, chores: Chores) {
    this.committer = committer;
    this.definitions = definitions;
    this.chores = chores;
  }

  post(message: StoredMessage): void {
    const { id, to, body } = message;
    if (this.chores.isClosing || this.underWay.has(id)) return;
    const deliver = (): Promise<StoredMessage[] | undefined> => this.chores.insist(() => this.deliver(message));
    const delivery = this.chores.start(this.starting.get(to)?.then(deliver) ?? deliver());
    this.underWay.set(id, delivery);
    if (body.type === "call") this.starting.set(to, delivery);
    void delivery.then(() => {
      this.underWay.delete(id);
      if (body.type === "call") this.starting.delete(to);
    });
  }

  /** Set while the run is being started by a call, whose sender already shows its id. */
  pendingStart(run: string): Promise<unknown> | undefined {
    return this.starting.get(run);
  }

  /** Resolves once these messages have arrived, and those that they set off, up to so many runs away. */
  async delivered(messages: StoredMessage[], hops: number): Promise<void> {
    if (hops > 0)
      await Promise.all(messages.map(async ({ id }) => this.delivered((await this.underWay.get(id)) ?? [], hops - 1)));
  }

  private async deliver({ id, to, body }: StoredMessage): Promise<StoredMessage[] | undefined> {
    if (body.type === "call") return this.call(id, to, body);
    if (body.type !== "notice") return this.tell(id, to, body);
    await this.definitions.dialect(body.dialect).receive?.(body.payload, id);
    return this.tell(id, to, undefined);
  }

  private tell(message: string, run: string, event: RunEvent | undefined): Promise<StoredMessage[] | undefined> {
    return this.committer.submit({
      run,
      message,
      isChore: true,
      apply(batch) {
        const live = batch.get(run);
        return event && live?.send(event) ? live.messages : undefined;
      },
    });
  }

  private async call(message: string, child: string, body: CallMessage): Promise<StoredMessage[] | undefined> {
    const { call, caller, wait, depth, guarded } = body;
    const attempt = caller?.attempt ?? 0;
    let answer: RunEvent | undefined;
    try {
      const launch = await this.definitions.dialect(call.dialect).launch(call, guarded);
      const isAnswered = (wait || !caller) && !launch.once;
      const id = await startRun(this.committer, this.definitions, {
        id: child,
        launch: { ...launch, depth, parent: wait ? caller : undefined },
        by: caller?.run,
        view: ({ run }) => run.head.id,
        isChore: true,
        message: isAnswered ? message : undefined,
      });
      if (isAnswered) return undefined;
      if (!wait) answer = { type: "childEnded", attempt, child, outcome: { status: "succeeded", output: { id } } };
      else if (id !== child) answer = { type: "childFound", attempt, child, existing: id };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (!caller) this.chores.report(new Error(`Could not start "${call.flow}": ${error.message}`));
      answer = { type: "childEnded", attempt, child, outcome: { status: "failed", error: error.message } };
    }
    return this.tell(message, caller?.run ?? child, caller && answer);
  }
}
