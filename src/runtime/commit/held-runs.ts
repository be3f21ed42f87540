import { RunHeld } from "../background.ts";
import type { HeldRuns } from "../change.ts";
import { Unfinished } from "../evaluations.ts";
import { addToReceipt, receiptFrom } from "../receipts.ts";
import type { Batch } from "./batch.ts";
import type { LiveRun } from "./live-run.ts";
import { unseal } from "./unseal.ts";

export interface Rest {
  /** The places of the runs that this batch has not had room or time for. */
  left: Set<number>;
  /** The evaluations that some of them wait for. */
  waits: Promise<void>[];
}

export function heldRuns(
  batch: Batch,
  namespace: string | undefined,
  receipt: string | undefined,
  ids: [number, string][],
  { left, waits }: Rest,
): Omit<HeldRuns, "poll"> {
  const { evaluations } = batch.parts;
  const get = (id: string): LiveRun | undefined => (batch.isShownIn(namespace, id) ? batch.get(id) : undefined);
  let current = 0;
  function leavingIfSlow<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      if (error instanceof Unfinished) {
        left.add(current);
        waits.push(error.done);
      }
      throw error;
    }
  }
  return {
    *places() {
      let hasBegun = false;
      let isOver = false;
      for (const [place, id] of ids) {
        isOver ||= hasBegun && batch.isSpent;
        if (isOver || batch.left.has(id)) left.add(place);
        else {
          hasBegun = true;
          current = place;
          yield place;
        }
      }
    },
    get(id) {
      if (batch.passedOver.has(id)) throw new RunHeld(id);
      return get(id);
    },
    apply(id, change) {
      const live = get(id);
      const patience = change.event?.type === "report" ? evaluations : undefined;
      leavingIfSlow(() => live?.mayPutOff(patience, () => live.apply(change)));
    },
    check: (id, work) => (evaluations ? leavingIfSlow(() => evaluations.check(id, work)) : work()),
    unseal(id, attempt) {
      const live = get(id);
      return live && unseal(batch.parts.secrets, live, attempt);
    },
    receipt: receipt ? receiptFrom(batch.limit(receipt)) : {},
    addToReceipt: (more) => void (receipt && addToReceipt(batch, receipt, more)),
  };
}
