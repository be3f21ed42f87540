import type { CallMessage, RunEvent } from "../engine/events.ts";
import type { Outcome } from "../engine/run.ts";
import type { StoredMessage } from "../store/store.ts";
import type { Chores } from "./chores.ts";
import type { Committer } from "./committer.ts";
import type { Definitions } from "./definitions.ts";
import { Refusal } from "./refusal.ts";

/** Delivers the messages between runs. None overtakes the call that starts its recipient. */
export class Mail {
  private readonly committer: Committer;
  private readonly definitions: Definitions;
  private readonly chores: Chores;
  private readonly starting = new Map<string, Promise<unknown>>();

  constructor(committer: Committer, definitions: Definitions, chores: Chores) {
    this.committer = committer;
    this.definitions = definitions;
    this.chores = chores;
  }

  post({ id, to, body }: StoredMessage): void {
    if (this.chores.isClosing) return;
    const deliver = (): Promise<unknown> =>
      this.chores.insist(() => (body.type === "call" ? this.call(id, to, body) : this.tell(id, to, body)));
    const delivery = this.chores.start(this.starting.get(to)?.then(deliver) ?? deliver());
    if (body.type !== "call") return;
    this.starting.set(to, delivery);
    void delivery.then(() => this.starting.delete(to));
  }

  /** Set while the run is being started by a call, whose sender already shows its id. */
  pendingStart(run: string): Promise<unknown> | undefined {
    return this.starting.get(run);
  }

  private tell(message: string, run: string, event: RunEvent): Promise<unknown> {
    return this.committer.submit({ run, message, isChore: true, apply: (batch) => batch.get(run)?.send(event) });
  }

  private async call(message: string, child: string, body: CallMessage): Promise<unknown> {
    const { call, caller, wait, depth, guarded } = body;
    let outcome: Outcome = { status: "succeeded", output: { id: child } };
    try {
      const launch = await this.definitions.dialect(call.dialect).launch(call, guarded);
      const graph = await this.definitions.graph(launch);
      const isAnswered = wait || !caller;
      await this.committer.submit({
        run: child,
        message: isAnswered ? message : undefined,
        isChore: true,
        apply(batch) {
          if (batch.get(child)) return;
          batch
            .create(child, { ...launch, depth, parent: wait ? caller : undefined }, graph)
            .send({ type: "start" }, caller?.run);
        },
      });
      if (isAnswered) return;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      outcome = { status: "failed", error: error.message };
    }
    if (caller) return this.tell(message, caller.run, { type: "childEnded", attempt: caller.attempt, child, outcome });
    this.chores.report(new Error(`Could not start "${call.flow}": ${outcome.error}`));
    return this.committer.submit({ run: child, message, isChore: true, apply() {} });
  }
}
