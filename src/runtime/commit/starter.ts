import type { Launch } from "../../engine/run.ts";
import { footprint } from "../../expressions/limits.ts";
import { fullName } from "../../store/full-names.ts";
import { type SpentKey, spentKeyName } from "../../store/removals.ts";
import { keyFor } from "../../store/rows.ts";
import type { Intervention } from "../../store/run-records.ts";
import type { Definitions } from "../definitions.ts";
import { Refusal } from "../refusal.ts";
import type { RunSnapshot } from "../snapshot.ts";
import { KeyTaken, limitsOf, standsInTheWay } from "../start-keys.ts";
import type { Batch } from "./batch.ts";
import type { Committer } from "./committer.ts";
import { leftInCascade, reasonBelow } from "./family-messages.ts";
import { familyIsFull } from "./held-families.ts";
import type { TriggerUpdate } from "./held-triggers.ts";
import type { LiveRun } from "./live-run.ts";
import { isLarge } from "./loader.ts";

export interface Start<T> {
  id: string;
  launch: Launch;
  by: string | undefined;
  /** Is given the new run, or the one that has its key, as committed. */
  view(run: RunSnapshot): T;
  /** The message that asks for the run. It is deleted along with the start, unless its sender is yet to be answered. */
  call?: { message: string; isAnswered: boolean };
  triggerUpdate?: TriggerUpdate;
}

/**
 * Starts a run, unless its key has one already. Starting one id again changes nothing. A run whose cancel has come first
 * is stored as canceled and never begins, so that a cancel overtakes a family that is growing.
 */
export async function startRun<T>(committer: Committer, definitions: Definitions, start: Start<T>): Promise<T> {
  const { id, launch, by, view, call, triggerUpdate } = start;
  const isBackground = call !== undefined;
  const { once, namespace, lock } = launch;
  const graph = await definitions.graph(launch);
  const names = limitsOf(launch).map((name) => fullName(namespace, name));
  const [limit] = names;
  const spentKey = triggerUpdate && limit && fullName(namespace, spentKeyName(keyFor(undefined, limit)));
  const retentionMs = graph.retentionMs ?? launch.retentionMs;
  const slotOf = lock?.refusesWaiting ? { ...lock, name: fullName(namespace, lock.name) } : undefined;
  const family = launch.lineage?.[0];
  const bytes = footprint(launch.input) + footprint(launch.extra);
  // The run that has the key, once it is known to stand in nobody's way.
  let superseded: string | undefined;
  for (;;) {
    const result = await committer.submit<RunSnapshot | { holder: string }, { value: T } | { holder: string }>({
      run: id,
      namespace,
      flow: launch.flow,
      bytes,
      limit: spentKey ? [...names, spentKey] : names,
      slotOf,
      joins: family ? { family, limits: call ? undefined : graph.limits } : undefined,
      trigger: triggerUpdate?.trigger,
      // The other starts hold rows that batches often need.
      mayGoApart: isLarge(bytes) && !call && !triggerUpdate && !family && !slotOf,
      isBackground,
      readsInbox: isBackground,
      call: call && { message: call.message, child: id },
      apply(batch) {
        if (call && !batch.hasCall(call.message)) throw new Refusal("conflict", "The call has been answered already");
        const change = triggerUpdate && batch.triggers.decide(triggerUpdate, namespace, id);
        const holder = names.map((name) => batch.limit(name)).find(Boolean);
        if (typeof holder === "string" && holder !== id && holder !== superseded) return { holder };
        const spent = spentKey && !holder && (batch.limit(spentKey) as SpentKey | null);
        if (spent && standsInTheWay(spent.status, once)) throw new KeyTaken(spent.id, launch);
        if (slotOf && !batch.get(id) && !batch.takeSlot(slotOf))
          throw new Refusal("conflict", `${launch.flow} already has as many runs going as it allows: ${slotOf.slots}`);
        if (family && !call && !batch.get(id) && !batch.families.take(family, graph.limits.familyRuns))
          throw new Refusal("invalid", familyIsFull(graph.limits));
        const live = batch.get(id) ?? batch.create(id, { ...launch, startedBy: by, retentionMs }, graph);
        const canceled = live.storedHead ? undefined : batch.families.canceledAbove(launch.lineage);
        if (canceled) {
          const cancel = { type: "cancel", reason: reasonBelow(canceled), force: true } as const;
          // Its caller must hear of the cancel before it hears of this end, which it would take for a failure.
          const { parent } = launch;
          const hasHeard = parent?.run === canceled || batch.hasCancelFor(live.run.head);
          if (parent && !hasHeard) live.post({ to: parent.run, body: cancel });
          live.send({ ...cancel, leftBy: leftInCascade(launch) });
        } else if (!batch.hasCancelFor(live.run.head)) {
          // A trigger has its own record, and a call is in its caller's.
          begin(batch, live, by, call || triggerUpdate ? undefined : { action: "started" });
        }
        if (limit) batch.setLimit(limit, id);
        if (change) batch.triggers.add(change);
        if (call) batch.deliverInbox(id);
        if (call?.isAnswered) batch.deleteMessage(call.message);
        return live;
      },
      view: (found) => ("holder" in found ? found : { value: view(found) }),
    });
    if ("value" in result) return result.value;
    const reused = await committer.submit({
      run: result.holder,
      namespace,
      isBackground,
      apply(batch) {
        const live = batch.get(result.holder);
        if (!live || !standsInTheWay(live.run.head.status, once)) return undefined;
        if (once?.again === "reuse") return live;
        throw new KeyTaken(result.holder, launch);
      },
      view: (live) => live && { value: view(live) },
    });
    if (reused) return reused.value;
    superseded = result.holder;
  }
}

/** A start that is put off for its expressions leaves no run behind. */
function begin(batch: Batch, live: LiveRun, by: string | undefined, intervention: Intervention | undefined): void {
  try {
    live.mayPutOff(batch.parts.evaluations, () => live.send({ type: "start" }, by, intervention));
  } catch (error) {
    if (!live.storedHead && live.run.lastSeq === 0) batch.runs.delete(live.run.head.id);
    throw error;
  }
}
