import { once, setMaxListeners } from "node:events";
import { closeSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { removeFolder, temporaryFolder, withBaton } from "../baton.js";
import { temporaryDatabase } from "../database.js";
import { alsoOnSignal, peakMiB } from "../servers.js";
import { summarize } from "../summary.js";
import { startBystander } from "./bystander.js";
import { Client } from "./client.js";
import { MIB } from "./payloads.js";

const HEAP_MIB = 1024;
const DEADLINE_SECONDS = 45;
const QUIET_MS = 400;
const SLOWEST_MS = 500;
const MEDIAN_TIMES = 3;
const REFUSAL_MS = 1000;
const REFUSAL_TIMES = 4;
/** A server's memory moves by about this much under the bystander alone. */
const NOISE_MIB = 16;

const median = (samples) => summarize("", "", samples).median;

/** One case's store, servers and findings. */
class Trial {
  findings = { figures: [], targets: [], untried: [] };
  folder = temporaryFolder();
  data = join(this.folder, "data");
  #over = new AbortController();
  #cleanUps = [];
  #peakMiB = 0;
  signal = this.#over.signal;

  constructor() {
    setMaxListeners(0, this.signal);
  }

  defer = (cleanUp) => this.#cleanUps.push(cleanUp);
  end = (error) => this.#over.abort(error);
  figure = (name, value, unit = "") => this.findings.figures.push({ name, value, unit });
  untried = (text) => this.findings.untried.push(text);
  demand = (name, met) => this.findings.targets.push({ name, met });

  /** `isUnfinished` says that the wait was given up at `value`. */
  target(name, value, unit, most, isUnfinished = false) {
    this.findings.targets.push({ name, value, unit, most, isUnfinished, met: value <= most && !isUnfinished });
  }

  async timed(name, work) {
    const startMs = performance.now();
    const result = await work();
    this.figure(name, performance.now() - startMs, "ms");
    return result;
  }

  /** By how much the server's memory rose at most during `work`. */
  async growthMiB(work) {
    this.#notePeak();
    // This sets the process's peak back to what it has now.
    writeFileSync(`/proc/${this.server.pid}/clear_refs`, "5");
    const beforeMiB = peakMiB(this.server);
    await work();
    return peakMiB(this.server) - beforeMiB;
  }

  /** Holds `refuse` to the targets for a refusal. Call it first, since memory that earlier work left would hide its own. */
  async refusal(requestBytes, refuse) {
    const startMs = performance.now();
    const grownMiB = await this.growthMiB(refuse);
    this.target("The refusal's time", performance.now() - startMs, "ms", REFUSAL_MS);
    this.figure("The refused request", requestBytes / MIB, "MiB");
    const mostMiB = Math.max((REFUSAL_TIMES * requestBytes) / MIB, NOISE_MIB);
    this.target("The refusal's memory", grownMiB, "MiB", mostMiB);
  }

  /** Gives `work` a server on this trial's store. Its `died` resolves with how it ended. */
  async serve({ args, cli, heapMiB = HEAP_MIB }, work) {
    const log = join(this.folder, "server.log");
    const stderr = openSync(log, "w");
    const env = { BATON_DB: this.database?.url, NODE_OPTIONS: `--max-old-space-size=${heapMiB}` };
    const lastWords = () => {
      const text = readFileSync(log, "utf8");
      return /FATAL ERROR.*/.exec(text)?.[0] ?? text.slice(-300).trim();
    };
    let hasStarted = false;
    const started = (server) => {
      hasStarted = true;
      const died = once(server.child, "exit").then(([code, signal]) => `${signal ?? code}: ${lastWords()}`);
      return work({ ...server, died });
    };
    try {
      return await withBaton(undefined, started, { data: this.data, args, env, stderr, cli, signal: this.signal });
    } catch (cause) {
      throw hasStarted ? cause : new Error(`The server did not start: ${lastWords() || cause.message}`, { cause });
    } finally {
      closeSync(stderr);
    }
  }

  /** Ends with `work`, or when the trial does. */
  async within(work) {
    this.signal.throwIfAborted();
    const ended = once(this.signal, "abort").then(() => this.signal.throwIfAborted());
    try {
      return await Promise.race([ended, work]);
    } catch (error) {
      // A request fails a moment before its server's death is known, which is the better explanation.
      if (!this.signal.aborted) await sleep(300);
      throw this.signal.reason ?? error;
    }
  }

  async watch(server, { prepare, run, inherit }, inherited) {
    this.server = server;
    this.client = new Client(server, this.signal);
    server.died.then((how) => this.end(new Error(`The server died with ${how}`)));
    const sampler = setInterval(() => this.#notePeak(), 100);
    let [quiet, bystander] = [];
    const listen = async () => {
      await this.client.sleep(QUIET_MS);
      quiet = await this.within(bystander.pause());
    };
    try {
      const prepared = prepare ? await this.within(prepare(this)) : inherited;
      bystander = await this.within(startBystander(server, { warmsUp: !inherit, defer: this.defer }));
      // A server on an inherited store is busy from its start, so its quiet time comes afterwards.
      if (!inherit) await listen().then(bystander.resume);
      let busy;
      try {
        // A median needs more samples than the shortest cases would give.
        await this.within(Promise.all([run(this, prepared), this.client.sleep(QUIET_MS)]));
      } finally {
        busy = await bystander.pause();
        this.#judge(busy);
      }
      if (inherit) await bystander.resume().then(listen);
      this.figure("The bystander's quiet median", median(quiet.answers), "ms");
      this.target("The bystander's median", median(busy.answers), "ms", MEDIAN_TIMES * median(quiet.answers));
      await this.within(this.client.request("GET", "/health"));
    } finally {
      clearInterval(sampler);
      this.#notePeak();
      this.figure("The server's peak memory", this.#peakMiB, "MiB");
    }
  }

  #judge({ answers, timers, errors }) {
    this.target("The bystander's slowest answer", Math.max(...answers), "ms", SLOWEST_MS);
    this.target("The bystander's latest timer", Math.max(...timers), "ms", SLOWEST_MS);
    if (errors.length > 0)
      this.demand(`The bystander had ${errors.length} errors, first: ${errors[0].slice(0, 200)}`, false);
  }

  #notePeak() {
    try {
      this.#peakMiB = Math.max(this.#peakMiB, peakMiB(this.server));
    } catch {
      // The server has died, so its last sample stands.
    }
  }

  async close() {
    this.end();
    for (const cleanUp of this.#cleanUps.reverse()) await cleanUp();
    await this.database?.drop();
    removeFolder(this.folder);
  }
}

/**
 * Runs a case on a new store and server. A case has a `title` and `run(trial, prepared)`, which the bystander watches and
 * which throws if the work comes out wrong. It may have the server's `args`, a deadline in `seconds`, and one of two steps
 * that nobody watches: `prepare(trial)` on the server, or `inherit(trial, built)` on the store before the server
 * starts. `built` comes from the case's `build()`, which the deadline does not count.
 */
export async function runCase(definition, db) {
  const { args, build, inherit, seconds = DEADLINE_SECONDS } = definition;
  const built = build?.();
  const [trial, startMs] = [new Trial(), performance.now()];
  const deadline = setTimeout(() => trial.end(new Error(`The case did not end within ${seconds} s`)), seconds * 1000);
  const close = alsoOnSignal(() => trial.close());
  let error;
  try {
    trial.database = db && (await temporaryDatabase(db));
    const inherited = await inherit?.(trial, built);
    await trial.serve({ args }, (server) => trial.watch(server, definition, inherited));
  } catch (thrown) {
    error = thrown.message;
  }
  clearTimeout(deadline);
  const findings = structuredClone(trial.findings);
  await close();
  return { seconds: (performance.now() - startMs) / 1000, ...findings, error };
}
