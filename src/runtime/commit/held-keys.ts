import { hasEnded, type Launch, type RunHead } from "../../engine/run.ts";
import { type Json, member } from "../../expressions/json.ts";
import { fullName } from "../../store/full-names.ts";
import { keyName } from "../../store/run-labels.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { RunSnapshot } from "../snapshot.ts";

type Keyed = Pick<Launch, "namespace" | "flow" | "key">;

/** What keys need of their batch. */
interface Batch {
  readonly transaction: Transaction;
  readonly runs: ReadonlyMap<string, RunSnapshot>;
  openLimits(names: string[]): Promise<void>;
  limit(name: string): Json;
  setLimit(name: string, state: Json): void;
}

/**
 * Lets one run at a time go with a flow's key. A row in `limits` names the run that was last started or retried with it,
 * and whoever does either holds that row. The key is free once that run has ended, so an end costs nothing.
 */
export class HeldKeys {
  private readonly opened = new Set<string>();
  private readonly going = new Set<string>();

  constructor(private readonly batch: Batch) {}

  /** Holds the keys of these starts, and of the batch's ended runs, which may be about to be retried. */
  async open(starts: Keyed[]): Promise<void> {
    const { batch } = this;
    const names = starts.map(limitOf);
    for (const { run } of batch.runs.values())
      if (run.head.key !== undefined && hasEnded(run.head.status)) names.push(limitOf(run.head));
    const wanted = names.filter((name) => !this.opened.has(name));
    if (wanted.length === 0) return;
    await batch.openLimits(wanted);
    for (const name of wanted) this.opened.add(name);
    const holders = wanted.flatMap((name) => this.lastHolder(name) ?? []);
    if (holders.length > 0) for (const id of await batch.transaction.goingRuns(holders)) this.going.add(id);
  }

  /** The run that is going with this key. */
  holder(keyed: Keyed): string | undefined {
    const id = keyed.key === undefined ? undefined : this.lastHolder(limitOf(keyed));
    if (id === undefined) return undefined;
    const live = this.batch.runs.get(id);
    return (live ? !hasEnded(live.run.head.status) : this.going.has(id)) ? id : undefined;
  }

  /** Gives a run its key, unless another is going with it, whose id is then returned. */
  take(head: RunHead): string | undefined {
    const [name, holder] = [limitOf(head), this.holder(head)];
    // A key that is not open is that of a run which was going when the batch began, and so has it still.
    if (holder === undefined && this.opened.has(name)) this.batch.setLimit(name, { run: head.id });
    return holder === head.id ? undefined : holder;
  }

  private lastHolder(name: string): string | undefined {
    return member(this.batch.limit(name), "run") as string | undefined;
  }
}

function limitOf({ namespace, flow, key = "" }: Keyed): string {
  return fullName(namespace, keyName(namespace, flow, key));
}
