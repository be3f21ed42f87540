import { once } from "node:events";
import { basename, resolve } from "node:path";
import { watch } from "chokidar";
import type { Limits } from "../expressions/limits.ts";
import { type CheckedFlow, checkFlow, InvalidFlow } from "../flow/checked.ts";
import type { FlowDialect } from "../flow/dialect.ts";
import { Refusal } from "../runtime/refusal.ts";
import { listFlowFiles, readFlowFile } from "./flow-files.ts";
import type { Log } from "./server.ts";

/** An editor saves in several writes. It is also longer than the 50 ms in which chokidar drops a file's next change. */
const QUIET_MS = 150;
const BY = "flows folder";

/** Keeps the catalog in step with a folder of flows. */
export class FlowFolder {
  private readonly folder: string;
  private readonly flows: FlowDialect;
  private readonly limits: Limits;
  private readonly log: Log;
  /** By file, the text last seen, with its calendars. One that has not changed is neither loaded nor complained of again. */
  private seen = new Map<string, { source: string; good: CheckedFlow | undefined; isSaved: boolean }>();

  constructor(folder: string, flows: FlowDialect, limits: Limits, log: Log) {
    this.folder = resolve(folder);
    this.flows = flows;
    this.limits = limits;
    this.log = log;
  }

  /** Resolves, once the folder is loaded, with what stops following it. */
  async follow(): Promise<() => Promise<void>> {
    // Refuses a folder that cannot be read, for which the watcher would simply wait.
    await listFlowFiles(this.folder);
    let syncing = Promise.resolve();
    let timer: NodeJS.Timeout | undefined;
    const sync = (): void => {
      syncing = syncing.then(() => this.sync()).catch((error: unknown) => this.log.error(error));
    };
    const watcher = watch(this.folder, { depth: 0, ignoreInitial: true })
      .on("error", (error) => this.log.error(error))
      .on("all", () => {
        clearTimeout(timer);
        timer = setTimeout(sync, QUIET_MS);
      });
    await once(watcher, "ready");
    sync();
    await syncing;
    return async () => {
      await watcher.close();
      clearTimeout(timer);
      await syncing;
    };
  }

  private async sync(): Promise<void> {
    const files = await listFlowFiles(this.folder);
    const before = this.seen;
    this.seen = new Map();
    for (const file of files) {
      const read = await readFlowFile(file, this.limits).catch((error: unknown) => this.complain(error));
      const known = before.get(file);
      const source = JSON.stringify([read?.source, read?.calendars]);
      if (known?.source === source) this.seen.set(file, known);
      else if (read) this.seen.set(file, { source, good: this.check(read), isSaved: false });
    }
    await this.retireLeftovers(files);
    await this.saveChanges();
  }

  private check(read: Parameters<typeof checkFlow>[0]): CheckedFlow | undefined {
    try {
      return checkFlow(read, this.limits);
    } catch (error) {
      return this.complain(error);
    }
  }

  private complain(error: unknown): undefined {
    if (!(error instanceof Refusal)) throw error;
    const problems = error instanceof InvalidFlow ? error.problems : [];
    for (const { file, line, column, message } of problems) this.log.warn(`${file}:${line}:${column}: ${message}`);
    if (problems.length === 0) this.log.warn(error.message);
    return undefined;
  }

  /** A flow goes when its file is gone or now holds another flow. A broken file keeps its last good version. */
  private async retireLeftovers(files: string[]): Promise<void> {
    const held = new Map(files.map((file) => [basename(file), this.seen.get(file)?.good?.flow.name]));
    for (const saved of await this.flows.list()) {
      const isKept = held.has(saved.file) && (held.get(saved.file) ?? saved.name) === saved.name;
      if (saved.folder !== this.folder || isKept) continue;
      await this.flows.retire(saved, BY);
      this.log.info(`Removed the flow "${saved.name}", which ${saved.file} no longer holds`);
    }
  }

  /** Of two files that hold one flow, the one that had it first keeps it. */
  private async saveChanges(): Promise<void> {
    const ours = (await this.flows.list()).filter(({ folder }) => folder === this.folder);
    const owners = new Map(ours.map(({ name, file }) => [name, file]));
    for (const entry of this.seen.values()) {
      if (!entry.good || entry.isSaved) continue;
      const { file, flow } = entry.good;
      const owner = owners.get(flow.name) ?? basename(file);
      owners.set(flow.name, owner);
      if (owner !== basename(file)) {
        this.log.warn(`${file} is not loaded, since ${owner} already holds the flow "${flow.name}"`);
        continue;
      }
      const [saved] = await this.flows.save([entry.good], BY);
      entry.isSaved = true;
      if (saved?.submission) this.log.info(`The flow "${saved.name}" waits for approval as ${saved.submission}`);
      else if (saved?.changed) this.log.info(`Loaded the flow "${saved.name}", version ${saved.version}`);
    }
  }
}
