import { stoppedWaiting } from "../../engine/kinds/call.ts";
import { LINEAGE_END, lineageBelow } from "../../engine/lineage.ts";
import { channelOf, type Member } from "../../store/families.ts";
import { shows } from "../../store/full-names.ts";
import { countWithin } from "../../store/rows.ts";
import type { StoredMessage } from "../../store/run-records.ts";
import type { Store } from "../../store/store.ts";
import type { Background } from "../background.ts";
import { Tally } from "../tally.ts";
import { CANCELS_SHARE, type Channels, SHARE } from "./channels.ts";
import type { Committer } from "./committer.ts";
import { cascadeAddress, leftInCascade, reasonBelow } from "./family-messages.ts";

/** A cascade pauses for other flows only while it is ahead of a pace that ends it in this time. */
const UNHURRIED_MS = 3000;
/** A member that is still going afterwards must not keep the cascade stored for ever. */
const TRIES = 3;

/**
 * Carries a forced cancel to all that a run has led to. For as long as its message is stored, whatever starts below that
 * run is canceled before it begins. So the family only shrinks, and any server can go on after a crash.
 */
export class Cascades {
  constructor(
    private readonly store: Store,
    private readonly committer: Committer,
    private readonly background: Background,
    private readonly channels: Channels<unknown>,
  ) {}

  async carry(message: StoredMessage, run: string): Promise<void> {
    const family = message.to.slice(0, run.length);
    const [tried, known] = [new Tally(), new Map<string, boolean>()];
    const startMs = performance.now();
    for (;;) {
      // Some hear it from their callers, and need not be loaded twice.
      await this.channels.idle(channelOf(family, "cancels"));
      const members = (await this.below(run, family, known)).filter(({ id }) => tried.of(id) < TRIES);
      if (members.length === 0) break;
      for (const { id } of members) tried.add(id, 1);
      await this.markStarters(message, run, members);
      // Callers go first, or they would fail for the loss of what they called.
      members.sort(
        (a, b) => Number(b.isRun) - Number(a.isRun) || a.lineage.length - b.lineage.length || (a.id < b.id ? -1 : 1),
      );
      for (let at = 0; at < members.length; at += CANCELS_SHARE.count) {
        if (this.background.isClosing) return;
        const pageStartMs = performance.now();
        const page = members.slice(at, at + CANCELS_SHARE.count);
        await Promise.all(page.map(({ id, isRun }) => isRun && this.cancel(id, run, message)));
        await this.deliver(page.flatMap(({ id, isRun }) => (isRun ? [] : id)));
        const [nowMs, done] = [performance.now(), at + page.length];
        const aheadMs = startMs + (UNHURRIED_MS * done) / members.length - nowMs;
        if (done < members.length) await this.committer.pacing.rest(Math.min(2 * (nowMs - pageStartMs), aheadMs));
      }
    }
    if (this.background.isClosing) return;
    // A result that cannot be opened has been waiting for its run, which now has no use for it.
    this.channels.adopt(channelOf(family, "events"));
    await this.delete(message.id);
  }

  /** A deleted run counts as a namespace's if all that it left is there. */
  async leftGoing(run: string, view?: string): Promise<Member[]> {
    const { families } = this.store;
    const stamp = (await this.store.runStamps([run])).get(run);
    const lineage = (await families.lineages([run])).get(run) ?? (await families.lineageOfDeleted(run));
    const members = lineage ? await this.below(run, lineage[0] ?? run, new Map()) : [];
    return (stamp ? [stamp] : members).every(({ namespace }) => shows(view, namespace)) ? members : [];
  }

  async done(run: string, view?: string): Promise<void> {
    const family = (await this.store.families.lineages([run])).get(run)?.[0] ?? run;
    for (const message of await this.store.undeliveredMessages({ to: cascadeAddress(family) }))
      if (shows(view, message.namespace)) await this.channels.offer(message, true);
  }

  /** What is going, or about to start, because of a run. `known` keeps which other runs are below it. */
  private async below(run: string, family: string, known: Map<string, boolean>): Promise<Member[]> {
    const members = await this.store.families.members(family);
    if (run === family) return members;
    const own = (await this.store.families.lineages([run])).get(run);
    const isInEveryLineage = own !== undefined && own.length < LINEAGE_END;
    for (const above of own?.slice(LINEAGE_END) ?? []) known.set(above, false);
    const found: Member[] = [];
    for (const member of members)
      if (isInEveryLineage ? member.lineage.includes(run) : await this.leadsTo(run, member.lineage, known))
        found.push(member);
    return found;
  }

  /** A long lineage lacks its middle, which those of the runs at its end have. */
  private async leadsTo(run: string, start: string[], known: Map<string, boolean>): Promise<boolean> {
    const passed: string[] = [];
    let [lineage, isBelow] = [start, start.includes(run)];
    while (!isBelow && lineage.length === 2 * LINEAGE_END) {
      const last = lineage.slice(LINEAGE_END);
      const decided = last.find((id) => known.has(id));
      passed.push(...last.slice(0, 1));
      if (decided) {
        isBelow = known.get(decided) === true;
        break;
      }
      const stored = await this.store.families.lineages(last);
      lineage = last.map((id) => stored.get(id)).find(Boolean) ?? (await this.lineageAcross(last[0] ?? ""));
      isBelow = lineage.includes(run);
    }
    for (const id of passed) known.set(id, isBelow);
    return isBelow;
  }

  /** The lineage that a deleted run would have, had the nearest stored run above it been its starter. */
  private async lineageAcross(deleted: string): Promise<string[]> {
    const id = (await this.store.families.links([deleted])).get(deleted);
    return id ? lineageBelow({ id, lineage: (await this.store.families.lineages([id])).get(id) }) : [];
  }

  /** A start that is too far below the run to name it is known by a nearer one. */
  private async markStarters(message: StoredMessage, run: string, members: Member[]): Promise<void> {
    const starters = new Set(members.flatMap(({ lineage }) => (lineage.includes(run) ? [] : lineage.slice(-1))));
    if (starters.size === 0) return;
    await this.store.transaction(async (transaction) => {
      if ((await transaction.lockMessages([message.id])).length > 0)
        await transaction.putMessage({ ...message, body: { type: "cascade", below: [run, ...starters] } });
    });
  }

  private cancel(id: string, run: string, { id: message, namespace }: StoredMessage): Promise<unknown> {
    const submit = (): Promise<void> =>
      this.committer.submit({
        run: id,
        namespace,
        isBackground: true,
        isUrgent: true,
        mayGoApart: true,
        call: { message, child: id },
        apply(batch) {
          // If another server has finished the cascade, the run may have been retried since.
          const live = batch.hasCall(message) ? batch.getToAbandon(id) : undefined;
          if (!live) return;
          const { parent } = live.run.head;
          const reason = parent ? stoppedWaiting(parent.run) : reasonBelow(run);
          live.send({ type: "cancel", reason, force: true, leftBy: leftInCascade(live.run.head), cascades: true });
        },
      });
    return this.background.start(this.background.retryUntilStored(submit));
  }

  private async deliver(ids: string[]): Promise<void> {
    const sizes = ids.length > 0 ? await this.store.messageSizes({ ids }, ids.length) : [];
    while (sizes.length > 0) {
      const page = sizes.splice(0, countWithin(sizes, SHARE.bytes)).map(({ id }) => id);
      const messages = await this.store.undeliveredMessages({ ids: page });
      await Promise.all(
        messages.map((message) => (message.unopened ? this.delete(message.id) : this.channels.offer(message, true))),
      );
    }
  }

  private delete(message: string): Promise<void> {
    return this.committer.submit({ run: "", isBackground: true, apply: (batch) => batch.deleteMessage(message) });
  }
}
