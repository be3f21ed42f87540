import pLimit from "p-limit";
import type { RunHead } from "../engine/run.ts";
import type { HoldRow } from "../store/holds.ts";
import type { Store } from "../store/store.ts";
import type { Background } from "./background.ts";
import type { Clock } from "./clock.ts";
import type { Committer } from "./commit/committer.ts";
import type { Evaluations } from "./evaluations.ts";
import { unlessUnopened } from "./sealing/masks.ts";
import type { Settings } from "./settings.ts";

const RUNS_PER_TURN = 128;
/** A server that held a run before it had heard of the release may have died since. */
const LOOK_AGAIN_MS = 60_000;

interface Parts {
  store: Store;
  clock: Clock;
  settings: Settings;
  background: Background;
  committer: Committer;
  evaluations?: Evaluations;
}

/** Tells the stored runs that a hold has begun or ended, a page at a time. Between such changes it does nothing. */
export class HoldSweeper {
  private readonly inTurn = pLimit(1);
  private seen: { revision: number; atMs: number } | undefined;

  constructor(private readonly parts: Parts) {}

  /** Call it when the catalog may have changed. */
  look(): void {
    const { settings, clock, background } = this.parts;
    const [{ revision, hasAny }, atMs] = [settings.holds(), clock.now()];
    if (revision === this.seen?.revision && (hasAny || atMs < this.seen.atMs + LOOK_AGAIN_MS)) return;
    this.seen = { revision, atMs };
    if (this.inTurn.pendingCount === 0) void background.start(this.inTurn(() => this.sweep()));
  }

  /** A sweep cannot see a run that was held just before the release, and committed just after it. */
  notice(head: RunHead): void {
    const { settings, background } = this.parts;
    if (head.heldFor && settings.heldSince(head.heldFor) === undefined)
      void background.start(background.retryUntilStored(() => this.send(head)));
  }

  private async sweep(): Promise<void> {
    const { store, settings } = this.parts;
    const isHeld = (row: HoldRow): boolean => settings.heldSince(row) !== undefined;
    await this.tell(
      (after) => store.holds.held(after, RUNS_PER_TURN),
      (row) => !isHeld(row),
    );
    const { hasAny, namespaces } = settings.holds();
    if (!hasAny) return;
    for (const namespace of namespaces)
      await this.tell(
        (after) => store.holds.running(namespace, after, RUNS_PER_TURN),
        (row) => Number(row.in_line) === 1 && isHeld(row),
      );
  }

  private async tell<Row extends HoldRow>(
    read: (after: string) => Promise<Row[]>,
    concerns: (row: Row) => boolean,
  ): Promise<void> {
    const { background } = this.parts;
    for (let after = ""; !background.isClosing; await background.pause(0)) {
      const rows = await background.retryUntilStored(() => read(after));
      const sent = rows.filter(concerns).map((row) => background.retryUntilStored(() => this.send(row)));
      await Promise.all(sent.map((each) => background.start(each.catch(unlessUnopened))));
      if (rows.length < RUNS_PER_TURN) return;
      after = rows.at(-1)?.id ?? after;
    }
  }

  private send({ id, namespace, flow }: HoldRow): Promise<unknown> {
    const { committer, evaluations } = this.parts;
    return committer.submit({
      run: id,
      namespace,
      flow,
      isBackground: true,
      isTimer: true,
      apply(batch) {
        const live = batch.get(id);
        return live?.mayPutOff(evaluations, () => live.send({ type: "holdsChanged" }));
      },
    });
  }
}
