import type { Chores } from "../chores.ts";
import type { Runtime } from "../runtime.ts";
import { fire, launchFor, Overtaken, unchanged } from "./fire.ts";
import { type File, Sightings, versionOf } from "./sightings.ts";
import { changeOf, type Trigger } from "./trigger.ts";

export const SCAN_MS = 1000;

/** Fires the triggers on the server's own files. It looks instead of listening, which also works on network drives and after an outage. */
export class FileWatch {
  private readonly runtime: Runtime;
  private readonly chores: Chores;
  /** By trigger. */
  private watched = new Map<string, Sightings>();

  constructor(runtime: Runtime, chores: Chores) {
    this.runtime = runtime;
    this.chores = chores;
  }

  start(): void {
    void this.chores.start(this.scanAll()).then(() => this.chores.later(SCAN_MS, () => this.start()));
  }

  /** Each scan goes on by itself, so a drive that hangs holds up no other trigger. */
  private async scanAll(): Promise<void> {
    const { store, clock } = this.runtime;
    const before = this.watched;
    const rows = await store.triggers.list<Trigger>({ kind: "file" });
    this.watched = new Map();
    for (const { id, enabled, files } of rows) {
      if (!enabled || !files || files.agent !== undefined) continue;
      const sightings = before.get(id) ?? new Sightings(clock);
      this.watched.set(id, sightings);
      void this.chores.start(
        sightings.scan(files, async (file) => !this.chores.isClosing && offerFile(this.runtime, id, file)),
      );
    }
  }
}

/** Fires unless this version of the file has. Returns whether that is settled, or it should be offered again. */
export async function offerFile(runtime: Runtime, id: string, file: File): Promise<boolean> {
  // The row is read before the mark, so its version also guards that.
  const [trigger] = await runtime.store.triggers.list<Trigger>({ id });
  if (!trigger?.enabled || !trigger.files) return false;
  const subject = file.agent === undefined ? file.path : `${file.agent}:${file.path}`;
  try {
    if ((await runtime.store.triggers.mark(id, subject)) !== versionOf(file))
      await fire(runtime, {
        trigger,
        subject,
        launch: () => launchFor(runtime, trigger, { file }),
        change: (row, firing) => ({ ...changeOf(unchanged(trigger, row), [firing]), mark: [subject, versionOf(file)] }),
      });
    return true;
  } catch (error) {
    if (error instanceof Overtaken) return false;
    throw error;
  }
}
