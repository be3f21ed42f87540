import { randomUUID } from "node:crypto";
import { setTimeout as rest } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { type Principal, shareOf } from "../../../access/principal.ts";
import type { Needs } from "../../needs.ts";
import { NeedsReader, withReadBudget } from "../../read-budget.ts";
import type { Printed } from "../../readers/held-answers.ts";
import { PictureBuilder, type Sketch, settleDoubts } from "./builder.ts";
import type { PictureChange } from "./shape.ts";

const ROWS_PER_EVENT = 2000;
/** Changes that come closer together than this share an event. */
const MIN_REST_MS = 100;
const MAX_REST_MS = 3000;
/** A look passes over every attempt, so a large run is looked at less often. */
const REST_MS_PER_BYTE = 0.000_02;
/** A wait cannot be taken back, so this is how long one outlives its reader. */
const WAIT_MS = 30_000;
const POLL_MS = 250;
const FOLLOWERS_KEPT = 50;
const LOOK = "a look at a picture";

/** Where a picture goes. */
export interface Viewer {
  readonly isOpen: boolean;
  /** Resolves once the reader has room for another. */
  send(change: PictureChange): Promise<void>;
  /** As `send`, for the text of events that a reader has made. */
  relay(events: Printed): Promise<void>;
  /** Resolves when the promise settles, or sooner if the reader has gone. */
  waitFor(promise: Promise<unknown>): Promise<void>;
}

/** What one viewer has been told. */
class Follower {
  /** How many looks it has taken. */
  looks = 0;
  private builder: PictureBuilder | undefined;

  /** What has changed since the last look, or nothing if the run has been deleted. */
  async look(parts: Needs, id: string): Promise<Sketch | undefined> {
    const seen = await parts.runs.readRun(id, (live) => {
      const { head } = live.run;
      return this.builder?.definition === head.definition ? { sketch: this.builder.sketch(live) } : { head };
    });
    if (seen?.head) {
      this.builder = await PictureBuilder.open(parts, seen.head);
      return this.look(parts, id);
    }
    if (seen) await settleDoubts(parts, seen.sketch);
    this.looks++;
    return seen?.sketch;
  }
}

/** In a reader, by stream. One that has missed a look starts again, and its viewer is sent the whole picture. */
const followers = new LRUCache<string, Follower>({ max: FOLLOWERS_KEPT });

export const PICTURE_CALLS = {
  async *[LOOK](parts: Needs, _caller: Principal, { id, key, looks }: { id: string; key: string; looks: number }) {
    const known = followers.get(key);
    const follower = known?.looks === looks ? known : Object.assign(new Follower(), { looks });
    followers.set(key, follower);
    const sketch = await follower.look(parts, id);
    for (const event of sketch ? eventsOf(sketch) : []) yield eventText(event);
  },
};

export function eventText(data: unknown): string {
  return `data: ${JSON.stringify(data)}\n\n`;
}

/** Sends a run's picture, and then what changes, until the stream is over or the run is deleted. */
export async function followRun(parts: Needs, caller: Principal, id: string, stream: Viewer): Promise<void> {
  const [key, isGone] = [randomUUID(), () => !stream.isOpen];
  let follower: Follower | undefined = new Follower();

  /** Gives the revision that it has sent. */
  async function lookHere(): Promise<number | undefined> {
    try {
      const sketch = await follower?.look(withReadBudget(parts, shareOf(caller)), id);
      for (const event of sketch ? eventsOf(sketch) : []) await stream.send(event);
      return sketch?.run.revision;
    } catch (error) {
      if (!(error instanceof NeedsReader)) throw error;
      follower = undefined;
    }
  }

  let told = 0;
  for (let looks = 0; stream.isOpen; ) {
    const stamp = (await parts.store.runStamps([id])).get(id);
    if (!stamp) return;
    if (stamp.version === told) {
      // To watch a run, a server in a cluster loads it.
      await stream.waitFor(
        follower ? parts.runs.nextChange(id, told, WAIT_MS) : rest(POLL_MS, undefined, { ref: false }),
      );
      continue;
    }
    told = (await lookHere()) ?? stamp.version;
    if (!follower && parts.readers) {
      const input = { id, key, looks: looks++ };
      const asked = parts.readers.ask({ name: LOOK, caller, input }, { kind: "reads", isGone });
      await stream.waitFor(asked);
      await stream.relay(await asked);
    }
    await stream.waitFor(
      rest(Math.min(MIN_REST_MS + stamp.bytes * REST_MS_PER_BYTE, MAX_REST_MS), undefined, { ref: false }),
    );
  }
}

function* eventsOf({ start, run, rows, gone }: Sketch): Generator<PictureChange> {
  for (let at = 0; at === 0 || at < rows.length; at += ROWS_PER_EVENT) {
    const end = at + ROWS_PER_EVENT;
    yield { ...(at === 0 ? { start, gone } : { gone: [] }), run, rows: rows.slice(at, end), more: end < rows.length };
  }
}
