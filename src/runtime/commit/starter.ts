import type { Graph } from "../../engine/graph.ts";
import { DEFAULT_NAMESPACE } from "../../engine/namespace.ts";
import { hasEnded, type Launch } from "../../engine/run.ts";
import { footprint } from "../../expressions/limits.ts";
import { fullName } from "../../store/full-names.ts";
import { type SpentKey, spentKeyName } from "../../store/removals.ts";
import { keyFor } from "../../store/rows.ts";
import type { Intervention } from "../../store/run-records.ts";
import type { TriggerUpdate } from "../../store/triggers.ts";
import type { Definitions } from "../definitions.ts";
import { Refusal } from "../refusal.ts";
import { demandJoinable, demandOpenKey, KeyInUse } from "../run-keys.ts";
import type { RunSnapshot } from "../snapshot.ts";
import { KeyTaken, limitsOf, standsInTheWay } from "../start-keys.ts";
import type { Batch } from "./batch.ts";
import type { Committer } from "./committer.ts";
import { leftInCascade, reasonBelow } from "./family-messages.ts";
import { familyIsFull } from "./held-families.ts";
import type { LiveRun } from "./live-run.ts";
import { isLarge } from "./loader.ts";

export interface Start<T> {
  id: string;
  launch: Launch;
  by: string | undefined;
  via?: string;
  /** Is given the new run, or the one that has its key, as committed. */
  view(run: RunSnapshot): T;
  /** The message that asks for the run. It is deleted along with the start, unless its sender is yet to be answered. */
  call?: { message: string; isAnswered: boolean };
  triggerUpdate?: TriggerUpdate;
}

/** Another run has the start's `once`, or with `hasKey` its flow's key. */
interface Held {
  holder: string;
  hasKey?: true;
}

/**
 * Starts a run, unless its key has one already. Starting one id again changes nothing. A run whose cancel has come first
 * is stored as canceled and never begins, so that a cancel overtakes a family that is growing.
 */
export async function startRun<T>(committer: Committer, definitions: Definitions, start: Start<T>): Promise<T> {
  const { id, launch, by, via, view, call, triggerUpdate } = start;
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
    const result = await committer.submit<RunSnapshot | Held, { value: T } | Held>({
      run: id,
      namespace,
      flow: launch.flow,
      bytes,
      limit: [...names, ...(spentKey ? [spentKey] : []), ...(triggerUpdate?.limits ?? [])],
      slotOf,
      keyed: launch.key === undefined ? undefined : launch,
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
        const going = launch.key === undefined || batch.get(id) ? undefined : goingWithKey(batch, launch, graph);
        if (going) return { holder: going, hasKey: true };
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
          begin(batch, live, by, call || triggerUpdate ? undefined : { action: "started", via });
        }
        if (limit) batch.setLimit(limit, id);
        if (launch.key !== undefined && !live.storedHead) batch.keys.take(live.run.head);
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
      limit: result.hasKey && limit,
      apply(batch) {
        const live = batch.get(result.holder);
        if (result.hasKey) return live && !hasEnded(live.run.head.status) ? join(batch, live, start, limit) : undefined;
        if (!live || !standsInTheWay(live.run.head.status, once)) return undefined;
        if (once?.again === "reuse") return live;
        throw new KeyTaken(result.holder, launch);
      },
      view: (live) => live && { value: view(live) },
    });
    if (reused) return reused.value;
    if (!result.hasKey) superseded = result.holder;
  }
}

function goingWithKey(batch: Batch, launch: Launch, { secrets = [] }: Graph): string | undefined {
  const named = batch.parts.secrets(launch.namespace ?? DEFAULT_NAMESPACE).valuesOf(secrets) ?? [];
  demandOpenKey(launch, [...(launch.masks ?? []), ...named]);
  return batch.keys.holder(launch);
}

/** Gives a start the run that is going with its flow's key. A firing needs a run of its own, and is refused. */
function join(batch: Batch, live: LiveRun, { launch, triggerUpdate }: Start<unknown>, onceLimit?: string): LiveRun {
  const { head } = live.run;
  demandJoinable(head, launch);
  if (triggerUpdate) throw new KeyInUse(head.id);
  // A repeat of this start gets the same run, also once that has ended.
  if (onceLimit && !batch.limit(onceLimit)) batch.setLimit(onceLimit, head.id);
  return live;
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
