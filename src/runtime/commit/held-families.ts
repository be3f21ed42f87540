import { familyOf } from "../../engine/lineage.ts";
import { asNumber, type Json, member } from "../../expressions/json.ts";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import { channelOf, goingIn } from "../../store/families.ts";
import type { StoredMessage } from "../../store/run-records.ts";
import type { Transaction } from "../../store/transaction.ts";
import { cascadeAddress } from "./family-messages.ts";
import type { LiveRun } from "./live-run.ts";

const TALLY_MS = 60_000;
const MAX_CASCADES = 10_000;

/** A start in a family. Unless a call has made room for it already, it needs some within these limits. */
export interface Joining {
  family: string;
  limits?: Limits;
}

/** What families need of their batch. */
interface Batch {
  readonly transaction: Transaction;
  readonly nowMs: number;
  readonly runs: ReadonlyMap<string, LiveRun>;
  openLimits(names: string[]): Promise<void>;
  limit(name: string): Json;
  setLimit(name: string, state: Json): void;
}

export function familyIsFull(limits: Limits): string {
  return overLimit("The number of runs that one family has going", "familyRuns", limits);
}

/**
 * The families that grow in one batch. Each has a row with a tally, which only goes up, so a run's end costs nothing and
 * nothing can drift. The family is counted only when its tally is missing or would pass the limit.
 */
export class HeldFamilies {
  private readonly tallies = new Map<string, number>();
  private readonly counted = new Set<string>();
  private readonly added = new Map<string, number>();
  private readonly canceled = new Set<string>();

  constructor(private readonly batch: Batch) {}

  async open(starts: Joining[]): Promise<void> {
    if (starts.length === 0) return;
    const addresses = [...new Set(starts.map(({ family }) => cascadeAddress(family)))];
    for (const { body } of (await this.batch.transaction.readInboxes(addresses, MAX_CASCADES)).messages)
      if (body.type === "cascade") for (const run of body.below) this.canceled.add(run);
    await this.tally(starts.flatMap(({ family, limits }) => (limits ? { family, limits } : [])));
  }

  /** The run in a lineage whose forced cancel is under way, if any. */
  canceledAbove(lineage: string[] | undefined): string | undefined {
    return lineage?.find((run) => this.canceled.has(run));
  }

  /** Returns whether the family had room for one more. */
  take(family: string, limit: number): boolean {
    const added = (this.added.get(family) ?? 0) + 1;
    const runs = (this.tallies.get(family) ?? 0) + added;
    if (runs > limit) return false;
    this.added.set(family, added);
    this.batch.setLimit(tallyName(family), { runs, expiresAt: this.batch.nowMs + TALLY_MS });
    return true;
  }

  /** Counts what the batch's runs have asked for, so that calls cannot pile up either. One too many becomes its refusal. */
  async admit(): Promise<void> {
    const asked: (Required<Joining> & { message?: StoredMessage })[] = [];
    for (const live of this.batch.runs.values()) {
      const { storedHead, run, messages, graph } = live;
      const isBack = storedHead && !goingIn(storedHead) && goingIn(run.head);
      if (isBack) asked.push({ family: isBack, limits: graph.limits });
      for (const message of messages)
        if (message.lineage) asked.push({ family: familyOf(run.head), limits: graph.limits, message });
    }
    if (asked.length === 0) return;
    await this.tally(asked);
    for (const { family, limits, message } of asked) {
      const caller = message?.body.type === "call" ? message.body.caller : undefined;
      if (this.take(family, caller ? limits.familyRuns : Number.POSITIVE_INFINITY) || !message || !caller) continue;
      const outcome = { status: "failed", error: familyIsFull(limits) } as const;
      message.body = { type: "childEnded", attempt: caller.attempt, child: message.to, outcome };
      Object.assign(message, {
        to: caller.run,
        channel: channelOf(family, "events"),
        lineage: undefined,
        masks: undefined,
      });
    }
  }

  private async tally(wanted: Required<Joining>[]): Promise<void> {
    const { batch } = this;
    await batch.openLimits(wanted.map(({ family }) => tallyName(family)));
    const more = new Map(this.added);
    for (const { family, limits } of wanted) {
      more.set(family, (more.get(family) ?? 0) + 1);
      if (this.counted.has(family)) continue;
      // A first run that is not stored yet has started nothing.
      const isNew = batch.runs.get(family)?.loaded.version === 0;
      const tally = isNew ? 0 : (this.tallies.get(family) ?? asNumber(member(batch.limit(tallyName(family)), "runs")));
      const isEnough = tally !== undefined && (isNew || tally + (more.get(family) ?? 0) <= limits.familyRuns);
      if (!isEnough) this.counted.add(family);
      this.tallies.set(family, isEnough ? tally : await batch.transaction.families.count(family));
    }
  }
}

function tallyName(family: string): string {
  return `family ${family}`;
}
