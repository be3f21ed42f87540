import { setTimeout as rest } from "node:timers/promises";
import type { Needs } from "../../needs.ts";
import { PictureBuilder, type Sketch, settleDoubts } from "./builder.ts";
import type { PictureChange } from "./shape.ts";

const ROWS_PER_EVENT = 2000;
/** Changes that come closer together than this share an event. */
const MIN_REST_MS = 100;
/** A look passes over every attempt, so a large run is looked at less often. */
const REST_MS_PER_ATTEMPT = 0.02;
/** A wait cannot be taken back, so this is how long one outlives its reader. */
const WAIT_MS = 30_000;

/** Where a picture goes. */
export interface Viewer {
  readonly isOpen: boolean;
  /** Resolves once the reader has room for another. */
  send(change: PictureChange): Promise<void>;
  /** Resolves when the promise settles, or sooner if the reader has gone. */
  waitFor(promise: Promise<unknown>): Promise<void>;
}

/** Sends a run's picture, and then what changes, until the stream is over or the run is deleted. */
export async function followRun(parts: Needs, id: string, stream: Viewer): Promise<void> {
  let builder: PictureBuilder | undefined;
  let revision: number | undefined;
  while (stream.isOpen) {
    const seen = await parts.runs.readRun(id, (live) => {
      const { head, attempts } = live.run;
      if (builder?.definition !== head.definition) return { head };
      if (live.loaded.version !== revision) return { sketch: builder.sketch(live), size: attempts.size };
      return {};
    });
    if (!seen) return;
    if (seen.head) {
      builder = await PictureBuilder.open(parts, seen.head);
      revision = undefined;
    } else if (seen.sketch) {
      revision = seen.sketch.run.revision;
      await settleDoubts(parts, seen.sketch);
      for (const event of eventsOf(seen.sketch)) await stream.send(event);
      await stream.waitFor(rest(MIN_REST_MS + seen.size * REST_MS_PER_ATTEMPT, undefined, { ref: false }));
    } else await stream.waitFor(parts.runs.nextChange(id, revision ?? 0, WAIT_MS));
  }
}

function* eventsOf({ start, run, rows, gone }: Sketch): Generator<PictureChange> {
  for (let at = 0; at === 0 || at < rows.length; at += ROWS_PER_EVENT) {
    const end = at + ROWS_PER_EVENT;
    yield { ...(at === 0 ? { start, gone } : { gone: [] }), run, rows: rows.slice(at, end), more: end < rows.length };
  }
}
