import { join, relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Catalog } from "../../catalog/catalog.ts";
import { groupBy } from "../../expressions/group-by.ts";
import { stringifyJson } from "../../expressions/json.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Log } from "../../service/log.ts";
import { showsTasksInBackground } from "../background/check.ts";
import type { DeclaredFlow } from "../compile/checked.ts";
import type { FlowDialect, Origin, SavedFlow, SaveResult } from "../dialect.ts";
import { FLOW_FILE } from "../files/flow-files.ts";
import { passedOver } from "../files/flow-paths.ts";
import { filesBelow, hasTasks } from "../files/subfolders.ts";
import { FolderReader, type FolderSettings } from "./folder-reader.ts";

const LOOK_MS = 500;
const UNSETTLED_LOOK_MS = 150;
/** A checkout removes files for a moment. A webhook or a call that came just then would be lost with the flow. */
const GRACE_MS = 3000;
const SURVEY_MS = 5000;
/** The longest that a start waits to name the flows that it passes over in a large tree. */
const FIRST_SURVEY_MS = 2000;
/** More in one transaction would hold up the runs. */
const TRIGGERS_PER_SAVE = 1000;
const BY = "flows folder";

/** Keeps the catalog in step with a folder of flows. */
export class FlowFolder {
  private readonly settings: FolderSettings;
  private readonly reader: FolderReader;
  private readonly stopped = new AbortController();
  private readonly outcomes = new WeakMap<DeclaredFlow, "saved" | "submitted" | "shadowed">();
  /** By name, since when a flow's file has been gone. */
  private leaving = new Map<string, number>();
  /** Whether the files, or the flows since this revision, have changed in a way that is yet to be acted on. */
  private hasChanged = false;
  private revision = Number.NaN;
  private lastFault: string | undefined;
  private passed = new Set<string>();

  constructor(
    settings: Omit<FolderSettings, "warn">,
    private readonly flows: FlowDialect,
    private readonly catalog: Catalog,
    private readonly log: Log,
  ) {
    this.settings = { ...settings, warn: (message) => log.warn(message) };
    this.reader = new FolderReader(this.settings);
  }

  /** Resolves, once the folder is loaded, with what stops following it. Refuses a folder that cannot be read. */
  async follow(): Promise<() => Promise<void>> {
    this.hasChanged = await this.reader.look();
    this.flows.followed = {
      root: this.settings.root,
      fileOf: (name) => this.reader.flows.find(({ flow }) => flow.name === name)?.file,
    };
    // A flow that was removed while the server was down must not fire first.
    await this.sync(0).catch((error: unknown) => this.report(error));
    const surveyed = this.settings.recursive ? undefined : this.survey();
    const loops = [
      this.repeat(LOOK_MS, () => this.look()),
      surveyed?.then((ms) => this.repeat(ms, () => this.survey())),
    ];
    await Promise.race([surveyed, sleep(FIRST_SURVEY_MS, undefined, { ref: false })]);
    return async () => {
      this.stopped.abort();
      await Promise.all(loops);
    };
  }

  /** `work` gives how long to rest after it. */
  private async repeat(firstMs: number, work: () => Promise<number>): Promise<void> {
    const { signal } = this.stopped;
    for (let restMs = firstMs; await sleep(restMs, true, { signal }).catch(() => false); ) restMs = await work();
  }

  private async look(): Promise<number> {
    const startMs = performance.now();
    try {
      const hasChanged = await this.reader.look();
      // A large folder gets a tenth of the time at most, for as long as nothing changes.
      const restMs = hasChanged ? 0 : (performance.now() - startMs) * 10;
      this.hasChanged ||= hasChanged;
      await this.sync(GRACE_MS);
      this.lastFault = undefined;
      return this.reader.isUnsettled ? UNSETTLED_LOOK_MS : Math.max(LOOK_MS, restMs);
    } catch (error) {
      this.report(error);
      return LOOK_MS;
    }
  }

  private report(error: unknown): void {
    if (String(error) === this.lastFault) return;
    this.lastFault = String(error);
    if (error instanceof Refusal) this.log.warn(`${error.message} The folder's flows stay as they are.`);
    else this.log.error(error);
  }

  private async sync(graceMs: number): Promise<void> {
    await this.catalog.refresh();
    const { revision } = this.flows;
    if (!this.hasChanged && revision === this.revision && this.leaving.size === 0) return;
    const before = await this.flows.list();
    await this.save(before);
    const after = await this.flows.list();
    // A flow that goes as another comes may have been renamed, and must not fire under both names.
    await this.retire(after, after.length > before.length ? 0 : graceMs);
    [this.hasChanged, this.revision] = [false, revision];
  }

  private isOurs({ root, folder }: SavedFlow): boolean {
    return (root ?? folder) === this.settings.root;
  }

  /** Of two files that hold one flow, the one that had it first keeps it. */
  private async save(current: SavedFlow[]): Promise<void> {
    const saved = new Map(current.map((flow) => [flow.name, flow]));
    const keepers = current.filter((flow) => this.isOurs(flow) && this.reader.mayHold(pathOf(flow), flow.name));
    const owners = new Map(keepers.map((flow) => [flow.name, pathOf(flow)]));
    const changed: DeclaredFlow[] = [];
    for (const checked of this.reader.flows) {
      const [{ file, flow }, outcome] = [checked, this.outcomes.get(checked)];
      const owner = owners.get(flow.name) ?? file;
      owners.set(flow.name, owner);
      if (owner !== file) {
        const holder = relative(this.settings.root, owner);
        if (outcome !== "shadowed")
          this.log.warn(`${file} is not loaded, since ${holder} already holds the flow "${flow.name}"`);
        this.outcomes.set(checked, "shadowed");
      } else if (outcome === "saved") {
        // Another server has removed it, as its own copy of the file was away.
        if (saved.get(flow.name)?.folder === undefined) changed.push(checked);
      } else if (outcome !== "submitted") changed.push(checked);
    }
    const kept = new Set(keepers);
    const left = current.filter((flow) => this.isOurs(flow) && !kept.has(flow));
    const changes = changed.map((each) => ({
      ...each,
      origin: saved.has(each.flow.name) ? undefined : originOf(each, left),
    }));
    for (const part of inParts(changes)) this.note(changed.splice(0, part.length), await this.flows.save(part, BY));
  }

  private note(changed: DeclaredFlow[], results: SaveResult[]): void {
    for (const [at, { name, version, submission, changed: isNew }] of results.entries()) {
      this.outcomes.set(changed[at] as DeclaredFlow, submission ? "submitted" : "saved");
      if (submission) this.log.info(`The flow "${name}" waits for approval as ${submission}`);
      else if (isNew) this.log.info(`Loaded the flow "${name}", version ${version}`);
    }
  }

  /**
   * A flow goes when no file holds it any more. A broken file keeps its last good version. Only a change of the files
   * sets this off, or servers whose copies of the folder differ would undo each other's work for ever.
   */
  private async retire(current: SavedFlow[], graceMs: number): Promise<void> {
    const [held, leaving] = [new Set(this.reader.flows.map(({ flow }) => flow.name)), new Map<string, number>()];
    for (const saved of current.filter((flow) => this.isOurs(flow))) {
      if (held.has(saved.name) || this.reader.mayHold(pathOf(saved), saved.name)) continue;
      const sinceMs = this.leaving.get(saved.name) ?? (this.hasChanged ? performance.now() : undefined);
      if (sinceMs === undefined) continue;
      if (performance.now() - sinceMs < graceMs) leaving.set(saved.name, sinceMs);
      else {
        await this.flows.retire(saved, BY);
        this.log.info(`Removed the flow "${saved.name}", which ${saved.file} no longer holds`);
      }
    }
    this.leaving = leaving;
  }

  /** Names each flow in a subfolder once. It takes a hundredth of the time at most, since the tree may be huge. */
  private async survey(): Promise<number> {
    const [{ root, data, limits }, { signal }, startMs] = [this.settings, this.stopped, performance.now()];
    const files = await filesBelow(root, FLOW_FILE, { onUnreadable() {}, except: data, signal }).catch(() => []);
    const fresh: string[] = [];
    for (const file of files)
      if (
        !this.passed.has(file) &&
        !this.reader.isListed(file) &&
        !signal.aborted &&
        (await hasTasks(file, limits, showsTasksInBackground))
      )
        fresh.push(file);
    this.passed = new Set([...files.filter((file) => this.passed.has(file)), ...fresh]);
    if (fresh.length > 0) this.log.warn(passedOver(fresh));
    return Math.max(SURVEY_MS, (performance.now() - startMs) * 100);
  }
}

function inParts<T extends DeclaredFlow>(changes: T[]): T[][] {
  let triggers = 0;
  const parts = groupBy(changes, ({ flow }) => {
    triggers += Object.keys(flow.triggers).length + Object.keys(flow.alerts).length;
    return Math.ceil(triggers / TRIGGERS_PER_SAVE);
  });
  return [...parts.values()];
}

/** A flow that comes as another leaves is that one renamed, if it has its file or its triggers. */
function originOf({ file, flow }: DeclaredFlow, left: SavedFlow[]): Origin | undefined {
  const former =
    left.find((saved) => pathOf(saved) === file) ??
    left.find(({ triggers }) => stringifyJson(triggers) === stringifyJson(flow.triggers));
  return former && { flow: former.name };
}

function pathOf({ folder = "", file }: SavedFlow): string {
  return join(folder, file);
}
