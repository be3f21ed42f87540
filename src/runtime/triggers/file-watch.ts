import { stat } from "node:fs/promises";
import type { Chores } from "../chores.ts";
import type { Runtime } from "../runtime.ts";
import { fire, launchFor, Overtaken, unchanged } from "./fire.ts";
import { changeOf, type Occasion, type Trigger } from "./trigger.ts";

const SCAN_MS = 1000;
/** A scan rests at least this many times as long as it took, so that a large folder does not take a core. */
const REST_FACTOR = 10;

interface Sighting {
  version: string;
  sinceMs: number;
  hasFired: boolean;
}

/** Fires file triggers. It looks instead of listening, which also works on network drives and after an outage. */
export class FileWatch {
  private readonly runtime: Runtime;
  private readonly chores: Chores;
  /** By trigger, then by path. */
  private watched = new Map<string, { sightings: Map<string, Sighting>; notBeforeMs: number }>();
  private cancel: (() => void) | undefined;

  constructor(runtime: Runtime, chores: Chores) {
    this.runtime = runtime;
    this.chores = chores;
  }

  start(): void {
    void this.chores.start(this.scanAll()).then(() => {
      if (!this.chores.isClosing) this.cancel = this.runtime.clock.after(SCAN_MS, () => this.start());
    });
  }

  stop(): void {
    this.cancel?.();
  }

  /** Each scan goes on by itself, so a drive that hangs holds up no other trigger. */
  private async scanAll(): Promise<void> {
    const { store, clock } = this.runtime;
    const before = this.watched;
    const rows = await store.triggers.list<Trigger>({ kind: "file" });
    this.watched = new Map();
    for (const row of rows.filter(({ enabled }) => enabled)) {
      const watch = before.get(row.id) ?? { sightings: new Map(), notBeforeMs: 0 };
      this.watched.set(row.id, watch);
      const startMs = clock.now();
      if (watch.notBeforeMs > startMs) continue;
      watch.notBeforeMs = Number.POSITIVE_INFINITY;
      let restMs = 0;
      const scan = async (): Promise<void> => {
        const ripe = await this.look(row, watch.sightings);
        restMs = (clock.now() - startMs) * REST_FACTOR;
        for (const [file, sighting] of ripe) if (!this.chores.isClosing) await this.offer(row.id, file, sighting);
      };
      void this.chores.start(scan()).then(() => {
        watch.notBeforeMs = startMs + restMs;
      });
    }
  }

  /** Gives the files that have stopped changing, oldest first. */
  private async look({ files }: Trigger, sightings: Map<string, Sighting>): Promise<[File, Sighting][]> {
    if (!files) return [];
    const { glob } = await import("tinyglobby");
    const paths = new Set(await glob(files.pattern, { cwd: files.folder, absolute: true, expandDirectories: false }));
    for (const path of sightings.keys()) if (!paths.has(path)) sightings.delete(path);
    const ripe: [File, Sighting][] = [];
    for (const path of paths) {
      // It may have been moved away since.
      const stats = await stat(path).catch(() => undefined);
      if (!stats?.isFile()) continue;
      const [version, nowMs, known] = [`${stats.size} ${stats.mtimeMs}`, this.runtime.clock.now(), sightings.get(path)];
      const sighting = known?.version === version ? known : { version, sinceMs: nowMs, hasFired: false };
      sightings.set(path, sighting);
      if (!sighting.hasFired && nowMs - sighting.sinceMs >= files.stableMs)
        ripe.push([{ path, size: stats.size, modifiedAt: stats.mtimeMs }, sighting]);
    }
    return ripe.sort(([a], [b]) => a.modifiedAt - b.modifiedAt);
  }

  private async offer(id: string, file: File, sighting: Sighting): Promise<void> {
    const { runtime } = this;
    // The row is read before the mark, so its version also guards that.
    const [trigger] = await runtime.store.triggers.list<Trigger>({ id });
    if (!trigger?.enabled || !trigger.files) return;
    try {
      if ((await runtime.store.triggers.mark(id, file.path)) !== sighting.version)
        await fire(runtime, {
          trigger,
          subject: file.path,
          launch: () => launchFor(runtime, trigger, { file }),
          change: (row, firing) => ({
            ...changeOf(unchanged(trigger, row), [firing]),
            mark: [file.path, sighting.version],
          }),
        });
      sighting.hasFired = true;
    } catch (error) {
      if (!(error instanceof Overtaken)) throw error;
    }
  }
}

type File = NonNullable<Occasion["file"]>;
