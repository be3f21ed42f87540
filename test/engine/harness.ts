import { runId } from "../../src/engine/ids.ts";
import { hasEnded, newHead } from "../../src/engine/run.ts";
import { Run } from "../../src/engine/state.ts";
import { step } from "../../src/engine/step.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { loadSandbox } from "../../src/expressions/sandbox.ts";
import { loadFlow } from "../../src/flow/compile/load.ts";
import { formatProblems } from "../../src/flow/read/problem.ts";
import { bindInputs, chooseTrigger } from "../../src/flow/start.ts";

export const START_MS = Date.parse("2030-01-01T00:00:00Z");
const MAX_EVENTS = 100_000;

export function load(text, { file = "flow.yaml", folder = undefined, limits = {} } = {}) {
  const { flow, problems } = loadFlow(text, { file, folder, limits: { ...DEFAULT_LIMITS, ...limits } });
  if (!flow) throw new Error(formatProblems(problems, text));
  return flow;
}

/**
 * Starts a flow on a virtual clock. Options beside those of `load`:
 * - `trigger`, `input` and `startedBy`;
 * - `slice`: how many attempts a step may change;
 * - `flows`: the text of each flow that it may call, by name;
 * - `replies`: by task, what its executor or worker does. A list has one reply per attempt, and its last one repeats.
 *   A reply is an outcome, with `afterMs` until it comes and `stopMs` that stopping takes. The default is instant success.
 */
export async function start(text, options = {}) {
  const world = new World(load(text, options), options);
  const flows = [world.flow, ...world.flows.values()];
  if (flows.some((flow) => flow.needsSandbox)) await loadSandbox(DEFAULT_LIMITS);
  return world.begin();
}

/** Plays a flow until nothing more will happen by itself. */
export async function play(text, options = {}) {
  return (await start(text, options)).finish();
}

export const ok = (output = {}, afterMs = 0) => ({ status: "succeeded", output, afterMs });
export const failed = (error = "boom", afterMs = 0) => ({ status: "failed", error, afterMs });
export const silent = (stopMs = 0) => ({ afterMs: Number.POSITIVE_INFINITY, stopMs });

/** Stands in for the runtime: it delivers messages, serves timers and answers for executors and workers. */
class World {
  nowMs = START_MS;
  runs = new Map();
  /** The root run's events, each with its time and what it changed. */
  journal = [];
  pending = [];
  replied = new Map();
  /** Who has asked for a lock, in order. */
  askers = [];

  constructor(flow, options) {
    this.flow = flow;
    this.options = options;
    const called = Object.entries(options.flows ?? {});
    this.flows = new Map(called.map(([name, text]) => [name, load(text, { ...options, file: `${name}.yaml` })]));
  }

  begin() {
    const { trigger, input = {}, startedBy } = this.options;
    this.run = this.launch(runId(START_MS, "0123456789ab"), this.flow, "manual", { trigger, input }, { startedBy });
    this.firstHead = this.run.head;
    return this.send({ type: "start" });
  }

  get head() {
    return this.run.head;
  }

  get elapsedMs() {
    return (this.head.endedAt ?? this.nowMs) - START_MS;
  }

  get attempts() {
    return [...this.run.attempts.values()];
  }

  /** The tasks that were reached, in order. */
  get path() {
    return this.attempts.map(({ task }) => task);
  }

  /** By task, the status of its latest attempt. */
  get statuses() {
    return Object.fromEntries(this.attempts.map(({ task, status }) => [task, status]));
  }

  /** Each attempt as `task[item]:status`. */
  get story() {
    const item = ({ token }) =>
      token.index >= 0 && Array.isArray(this.run.attempt(token.parent)?.input) ? `[${token.index}]` : "";
    return this.attempts.map((at) => `${at.task}${item(at)}:${at.status}`).join(" ");
  }

  get children() {
    return [...this.runs.values()].slice(1).map(({ run }) => run.head);
  }

  latest(task) {
    return this.run.latest(task);
  }

  /** Delivers one event, and nothing that follows from it. */
  send(event, id = this.head.id) {
    const { run, graph } = this.runs.get(id);
    const before = this.options.watch?.before?.(run);
    const changes = step(graph, run, event, this.nowMs);
    this.options.watch?.after?.(run, before);
    run.apply(changes);
    if (run === this.run) this.journal.push({ event, nowMs: this.nowMs, changes });
    for (const { to, body } of changes.messages) this.at(this.nowMs, () => this.deliver(to, body));
    for (const effect of changes.effects) this.stop(run, effect);
    for (const attempt of changes.attempts) {
      if (attempt.status === "queued") this.at(this.nowMs, () => this.claim(run, attempt));
    }
    for (const { seq = 0, wakeAt } of [...changes.attempts, changes.head ?? {}]) {
      const isStillDue = () => (run.attempt(seq) ?? run.head).wakeAt === wakeAt;
      if (wakeAt !== undefined) this.at(wakeAt, () => this.send({ type: "wake", attempt: seq }, id), isStillDue);
    }
    for (const asker of [...changes.attempts, changes.head ?? {}]) if (asker.lock) this.stirLock(run, asker);
    return this;
  }

  /** Starts one more run beside the first, and returns it. */
  another(text = undefined, input = {}) {
    const id = runId(this.nowMs, String(this.runs.size).padStart(12, "0"));
    const run = this.launch(id, text ? load(text) : this.flow, "manual", { input });
    this.send({ type: "start" }, id);
    return run;
  }

  /** The runtime reads an ended run from the store, which builds its indexes anew. */
  retry(how = {}) {
    const attempts = this.attempts;
    for (const table of [this.run.attempts, this.run.index, this.run.holders]) table.clear();
    this.run.undoLists = undefined;
    this.run.apply({ head: this.head, attempts });
    return this.send({ type: "control", command: { op: "retry", ...how } });
  }

  signal(name, data = {}) {
    return this.send({ type: "control", command: { op: "signal", name, data } });
  }

  answer(task, approved, by = "admin") {
    const answer = { approved, by, comment: null, fields: {} };
    return this.send({ type: "control", command: { op: "answer", attempt: this.latest(task).seq, answer } });
  }

  stirLock(run, { seq = 0, lock, status }) {
    const stage = hasEnded(status) ? undefined : lock.stage;
    const isSame = (asker) => asker.run === run && asker.seq === seq;
    if (!stage) this.askers = this.askers.filter((asker) => !isSame(asker));
    else if (!this.askers.some(isSame)) this.askers.push({ run, seq, ...lock });
    this.at(this.nowMs, () => {
      const line = this.askers.filter(({ name }) => name === lock.name);
      const next = line.find(({ run, seq }) => (run.attempt(seq) ?? run.head).lock.stage === "wanted");
      if (next && line.indexOf(next) < next.slots) this.send({ type: "grant", attempt: next.seq }, next.run.head.id);
    });
  }

  /** Moves the clock on, doing all that falls due on the way. */
  advance(durationMs) {
    const untilMs = this.nowMs + durationMs;
    this.work(untilMs);
    this.nowMs = untilMs;
    return this;
  }

  finish() {
    this.work(Number.MAX_VALUE);
    return this;
  }

  work(untilMs) {
    for (let count = 0; this.pending[0]?.atMs <= untilMs; count++) {
      if (count > MAX_EVENTS) throw new Error("The run never settled");
      const { atMs, action, isWanted } = this.pending.shift();
      if (!isWanted()) continue;
      this.nowMs = Math.max(this.nowMs, atMs);
      action();
    }
  }

  at(atMs, action, isWanted = () => true) {
    this.pending.splice(this.pending.findLastIndex((item) => item.atMs <= atMs) + 1, 0, { atMs, action, isWanted });
  }

  launch(id, flow, kind, request, family = {}) {
    const trigger = chooseTrigger(flow, request.trigger, kind);
    const input = bindInputs(flow, trigger, request.input);
    const launch = { dialect: "flow", definition: "", flow: flow.name, flowVersion: 1, trigger, input };
    const run = new Run(newHead(id, { ...launch, ...family }, this.nowMs));
    const graph = Object.create(flow.graph, { slice: { value: this.options.slice } });
    this.runs.set(id, { run, graph, replies: new Map() });
    return run;
  }

  deliver(id, body) {
    if (body.type !== "call") return this.send(body, id);
    const { call, caller, wait, depth } = body;
    this.launch(id, this.flows.get(call.flow), "workflow", call, { parent: wait ? caller : undefined, depth });
    this.send({ type: "start" }, id);
    const outcome = { status: "succeeded" };
    if (!wait) this.send({ type: "childEnded", attempt: caller.attempt, child: id, outcome }, caller.run);
  }

  claim(run, { seq, task, job: { queue } }) {
    if (run.attempt(seq).status !== "queued") return;
    const script = [this.options.replies?.[task] ?? ok()].flat();
    const count = this.replied.get(task) ?? 0;
    this.replied.set(task, count + 1);
    const { afterMs = 0, stopMs = 0, ...outcome } = script[Math.min(count, script.length - 1)];
    const { id } = run.head;
    this.runs.get(id).replies.set(seq, { stopMs });
    this.send({ type: "claim", attempt: seq, ...(queue ? { worker: "w1" } : { server: "s1" }) }, id);
    // A worker cannot be told to stop, so it reports however late that is.
    const isWanted = () => queue !== undefined || run.attempt(seq).status === "running";
    const event = { type: queue ? "report" : "executed", attempt: seq, outcome };
    this.at(this.nowMs + afterMs, () => this.send(event, id), isWanted);
  }

  stop(run, { attempt, force }) {
    const { stopMs } = this.runs.get(run.head.id).replies.get(attempt);
    const event = { type: "executed", attempt, outcome: { status: "canceled" } };
    const isWanted = () => !hasEnded(run.attempt(attempt).status);
    this.at(this.nowMs + (force ? 0 : stopMs), () => this.send(event, run.head.id), isWanted);
  }
}
