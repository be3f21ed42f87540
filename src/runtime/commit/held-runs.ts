import { RunHeld } from "../background.ts";
import type { HeldRuns } from "../change.ts";
import { addToReceipt, receiptFrom } from "../receipts.ts";
import type { Batch } from "./batch.ts";
import { unseal } from "./unseal.ts";

export function heldRuns(batch: Batch, receipt: string | undefined): HeldRuns {
  return {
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
