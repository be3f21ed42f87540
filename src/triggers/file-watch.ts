import type { Background } from "../runtime/background.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Firing, TriggerChange } from "../store/triggers.ts";
import { Sightings, versionOf } from "./file/sightings.ts";
import { fire, launchFor, Overtaken, unchanged } from "./fire.ts";
import { changeOf, type File, type Trigger } from "./trigger.ts";

export const SCAN_MS = 1000;

/** Fires the triggers on the server's own files. It looks instead of listening, which also works on network drives and after an outage. */
export class FileWatch {
  private readonly runtime: Runtime;
  private readonly background: Background;
  /** By trigger. */
  private watched = new Map<string, Sightings>();

  constructor(runtime: Runtime, background: Background) {
    this.runtime = runtime;
    this.background = background;
  }

  start(): void {
    void this.background.start(this.scanAll()).then(() => this.background.later(SCAN_MS, () => this.start()));
  }

  /** The folder that a trigger names, if this server does not find it. */
  missingFolder(id: string): string | undefined {
    return this.watched.get(id)?.missing;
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
      void this.background.start(
        sightings.scan(files, async (file) => !this.background.isClosing && offerFile(this.runtime, id, file), true),
      );
    }
  }
}

/** Fires, or records why not, once for each version. Returns whether that is settled, or it should be offered again. */
export async function offerFile(runtime: Runtime, id: string, file: File): Promise<boolean> {
  // The row is read before the mark, so its version also guards that.
  const [trigger] = await runtime.store.triggers.list<Trigger>({ id });
  if (!trigger?.enabled || !trigger.files) return false;
  const subject = file.agent === undefined ? file.path : `${file.agent}:${file.path}`;
  const { passedOver: reason } = file;
  // A link that leads nowhere for a while must not lose the mark that says it has fired.
  const name = reason === undefined ? subject : `passed over ${subject}`;
  const change = (row: Trigger | undefined, firing: Firing): TriggerChange<Trigger> => ({
    ...changeOf(unchanged(trigger, row), [firing]),
    mark: [name, versionOf(file)],
  });
  try {
    if ((await runtime.store.triggers.mark(id, name)) === versionOf(file)) return true;
    if (reason === undefined)
      await fire(runtime, { trigger, subject, launch: () => launchFor(runtime, trigger, { file }), change });
    else {
      const skip: Firing = { at: runtime.clock.now(), outcome: "skipped", subject, reason };
      await runtime.changeTrigger({ trigger: id, decide: (row) => change(row, skip) });
    }
    return true;
  } catch (error) {
    if (error instanceof Overtaken) return false;
    throw error;
  }
}
