import { RunHeld } from "../background.ts";
import type { HeldRuns } from "../change.ts";
import { addToReceipt, receiptFrom } from "../receipts.ts";
import type { Batch } from "./batch.ts";
import { unseal } from "./unseal.ts";

/** `left` gets the places of the runs that this batch has not had room for. */
export function heldRuns(
  batch: Batch,
  receipt: string | undefined,
  ids: [number, string][],
  left: Set<number>,
): HeldRuns {
  return {
    *places() {
      let hasBegun = false;
      let isOver = false;
      for (const [place, id] of ids) {
        isOver ||= hasBegun && batch.isSpent;
        if (isOver || batch.left.has(id)) left.add(place);
        else {
          hasBegun = true;
          yield place;
        }
      }
    },
    get(id) {
      if (batch.passedOver.has(id)) throw new RunHeld(id);
      return batch.get(id);
    },
    apply: (id, change) => void batch.get(id)?.apply(change),
    unseal(id, attempt) {
      const live = batch.get(id);
      return live && unseal(batch.parts.secrets, live, attempt);
    },
    receipt: receipt ? receiptFrom(batch.limit(receipt)) : {},
    addToReceipt: (more) => void (receipt && addToReceipt(batch, receipt, more)),
  };
}
