// What one trigger may keep. Its row has a running total, so that the events are added up only when that says full.
import { Refusal } from "../runtime/refusal.ts";
import { type KeptEvent, type KeptEvents, type Size, type Stage, WAITING } from "../store/kept-events.ts";

const MOST: Size = { count: 10_000, bytes: 64 * 2 ** 20 };
/** Making room frees a little more than is needed, so that the next events need make none. */
const FILLED_SHARE = 0.99;
const SPARES_AT_ONCE = 1000;

export class TriggerFull extends Refusal {
  constructor() {
    const most = `${MOST.count} events, of ${MOST.bytes / 2 ** 20} MiB together`;
    super("throttled", `The trigger has no room for this event, since it keeps at most ${most}`);
  }
}

export function sizeAfter(before: Size | undefined, put: KeptEvent[], drop: KeptEvent[]): Size {
  const { count = 0, bytes = 0 } = before ?? {};
  const bytesOf = (some: KeptEvent[]): number => some.reduce((sum, each) => sum + each.bytes, 0);
  return { count: count + put.length - drop.length, bytes: bytes + bytesOf(put) - bytesOf(drop) };
}

/** Gives the total before the changes, and the spares that must go too, which are of these stages. Throws `TriggerFull`. */
export async function makeRoom(
  events: KeptEvents,
  trigger: string,
  atMost: Size | undefined,
  put: KeptEvent[],
  drop: KeptEvent[],
  spareStages: readonly Stage[],
): Promise<{ kept: Size | undefined; spares: KeptEvent[] }> {
  if (fits(sizeAfter(atMost, put, drop))) return { kept: atMost, spares: [] };
  const kept = await events.total(trigger, [...WAITING, ...spareStages]);
  const spares: KeptEvent[] = [];
  let size = sizeAfter(kept, put, drop);
  for (const spare of await events.first(trigger, spareStages, SPARES_AT_ONCE)) {
    if (fits(size, FILLED_SHARE)) break;
    if (drop.some(({ stage, n }) => stage === spare.stage && n === spare.n)) continue;
    spares.push(spare);
    size = sizeAfter(size, [], [spare]);
  }
  if (!fits(size)) throw new TriggerFull();
  return { kept, spares };
}

function fits({ count, bytes }: Size, share = 1): boolean {
  return count <= MOST.count * share && bytes <= MOST.bytes * share;
}
