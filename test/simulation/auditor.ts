import { attemptId } from "../../src/engine/ids.ts";
import { waitsFor } from "../../src/engine/lines.ts";
import { hasEnded } from "../../src/engine/run.ts";
import { outcomeBeforeUndos } from "../../src/engine/undo-state.ts";
import { LEASE_MS } from "../../src/runtime/cluster/cluster.ts";
import { lockStage } from "../../src/store/rows.ts";
import { undoFault } from "../engine/undo-rules.ts";
import { brokenByMigration } from "./migration-rules.ts";
import { scan } from "./model/transaction.ts";

/** No statement takes longer, so `storeClock` has no excuse for being further ahead. */
const CLOCK_ERROR_MS = 500;

export const RULES = {
  acknowledged: "no acknowledged start, claim or result is lost",
  versions: "each commit builds on the one before",
  ended: "what has ended changes only by a command",
  claims: "no claim is handed to two workers",
  executions: "an execution that cannot be repeated never begins twice",
  takeover: "only a server that was silent for its lease loses its tasks",
  results: "work that ended by itself keeps its result, while its server is there to give it",
  fences: "a server that is cut off has stopped before its work is retried or its lock is freed",
  passes: "no token passes a task twice",
  tokens: "a live run has a token, and an ended one has none",
  limits: "limits hold",
  keys: "a key starts one run",
  messages: "a call is answered once, and a cancel reaches its child",
  repeats: "a migration repeats nothing that succeeded",
  taskKeys: "a task's key stays through migration, and is no other task's",
  places: "each token is at a task of its run's version",
  refusals: "a migration is not refused for want of a task that the version has",
  texts: "what is queued has the text of its run's version",
  approvals: "no token passes an approval that nobody gave",
  undos: "undos run once each and newest first, and none is left without a word",
  clocks: "no server's time is ahead of the database's",
};

const isSameEnd = (a, b) =>
  a.status === b.status && a.endedAt === b.endedAt && a.error === b.error && a.output === b.output;
/** A called run may tell of its undos after its caller has ended. */
const apartFromUndos = (head) => ({ ...head, error: outcomeBeforeUndos(head).error });
const tokenKey = ({ parent, index, split, branch }) => `${parent}.${index}.${split}.${branch}`;

/** Checks the rules against each commit, and against what clients and executors are told. */
export class Auditor {
  private readonly handedClaims = new Set();
  private readonly begun = new Set();
  /** By attempt, the latest. */
  private readonly executions = new Map();
  private readonly storedTickets = new Set();
  /** The attempts that a commit has deleted with their round of a loop. */
  private readonly droppedRounds = new Set();
  /** The runs that a command has brought back to life, each with the number of its last attempt before that. */
  private readonly revived = new Map();
  /** By run, the number of the commit that held its latest command. */
  private readonly commanded = new Map();
  private readonly admissions = new Map();
  private readonly beats = new Map();

  constructor(world) {
    this.world = world;
    this.tables = world.database.tables;
  }

  private fail(rule, detail) {
    this.world.fail(RULES[rule], detail);
  }

  private stored(run, seq) {
    return this.tables.runs.get(run)?.attempts.get(seq)?.attempt;
  }

  started(id) {
    if (!this.tables.runs.has(id)) this.fail("acknowledged", `The run ${id} is not stored`);
  }

  claimed({ run, attempt, claims }) {
    const claim = `${run} #${attempt}, claim ${claims}`;
    if (this.handedClaims.has(claim)) this.fail("claims", claim);
    this.handedClaims.add(claim);
    const { attempts, head } = this.tables.runs.get(run) ?? {};
    const isForgotten = !attempts?.has(attempt) && head?.forgotten;
    if (!(isForgotten || this.stored(run, attempt)?.claims >= claims)) this.fail("acknowledged", claim);
  }

  reported({ run, attempt, ticket }, isTaken) {
    if (!isTaken) this.world.count("result ignored");
    const stored = this.stored(run, attempt);
    // An attempt may be deleted in the very commit that ends it. A restart leaves the journal's entry, and a loop nothing.
    const isInJournal = () =>
      this.tables.runs.get(run).journal.some((entry) => entry.type === "report" && entry.attempt === attempt);
    const isKept = isTaken
      ? this.storedTickets.has(ticket) || (!stored && isInJournal()) || this.droppedRounds.has(`${run} ${attempt}`)
      : !stored || hasEnded(stored.status) || this.revived.has(run);
    if (!isKept) this.fail("acknowledged", `The result for ${run} #${attempt} is not stored`);
  }

  began(attemptId, isRepeatable) {
    if (this.begun.has(attemptId)) {
      if (isRepeatable) this.world.count("execution repeated");
      else this.fail("executions", attemptId);
    }
    this.begun.add(attemptId);
  }

  /** The executor keeps what this returns up to date. */
  executing(attemptId, server) {
    return this.executions.set(attemptId, { server, isGoing: true, outcome: undefined }).get(attemptId);
  }

  beat({ id, seenAt }) {
    this.beats.set(id, { seenAt, longestSilenceMs: this.beats.has(id) ? this.longestSilenceMs(id) : 0 });
  }

  private longestSilenceMs(server) {
    const { seenAt, longestSilenceMs } = this.beats.get(server);
    return Math.max(longestSilenceMs, this.world.scheduler.nowMs - seenAt);
  }

  /** `replaced` has the rows as they were before. */
  committed({ changes, nowMs, link, commitsBefore }, replaced) {
    if (nowMs > this.world.scheduler.nowMs + CLOCK_ERROR_MS) this.fail("clocks", `A commit is dated ${nowMs}`);
    for (const { head, forgotten, rounds } of changes)
      if (rounds) for (const seq of forgotten) this.droppedRounds.add(`${head.after.id} ${seq}`);
    for (const { head, journal } of changes)
      if (journal.some(({ type }) => type === "control"))
        this.commanded.set(head.after.id, this.world.database.commits);
    for (const change of changes) {
      const { id } = change.head.after;
      const [before, after] = [replaced.runs.get(id), this.tables.runs.get(id)];
      // A command to a flow that has to wait for its lock is carried out with the grant.
      const isCommanded =
        change.journal.some(({ type }) => type === "control") || before?.head.pendingCommand !== undefined;
      const putsBack = isCommanded || change.attempts.some(({ after }) => before && isDueBack(before, after.seq));
      // A run may fail and be retried within one commit.
      const retried = putsBack ? after.all.findLast(({ exit }) => exit === "retried") : undefined;
      if (putsBack) this.revived.set(id, Math.max(before?.all.at(-1)?.seq ?? 0, retried?.seq ?? 0));
      if (after.version !== (before?.version ?? 0) + 1)
        this.fail("versions", `${id} went from version ${before?.version} to ${after.version}`);
      if (
        !isCommanded &&
        before &&
        hasEnded(before.head.status) &&
        !isSameEnd(apartFromUndos(before.head), apartFromUndos(after.head))
      )
        this.fail("ended", id);
      if (!before) this.checkStart(after.head, replaced);
      for (const revision of change.attempts) this.checkAttempt(before, revision.after, change, isCommanded, link);
      this.checkTokens(after);
      const broken = after.head.flow === "edited" && brokenByMigration(before, after, change);
      if (broken) this.fail(...broken);
      if (after.head.undos) this.checkUndos(after);
      for (const entry of change.journal) this.checkAdmission(after, entry, commitsBefore);
      if (hasEnded(after.head.status) && !hasEnded(before?.head.status)) this.world.count(`run ${after.head.status}`);
    }
    for (const [id, message] of replaced.messages)
      if (message && !this.tables.messages.has(id)) this.checkDelivery(message);
  }

  private isCalled(run, messages = this.tables.messages) {
    return [...messages.values()].some((message) => message?.to === run && message?.body.type === "call");
  }

  private checkStart({ id, flow, parent, extra }, replaced) {
    if (parent && !this.isCalled(id, replaced.messages))
      this.fail("messages", `${id} started after its caller had been told that it would not`);
    const key = extra.idempotencyKey;
    if (!key) return;
    for (const { head } of this.tables.runs.values()) {
      if (head.id === id || head.flow !== flow || head.extra.idempotencyKey !== key) continue;
      // Each workload's key is the name of its strategy.
      if (key !== "FAIL_ON_RUNNING" || !(hasEnded(head.status) || this.revived.has(head.id)))
        this.fail("keys", `${head.id} and ${id} both have the key ${key}`);
    }
  }

  private checkDelivery({ to, body }) {
    const { status, stopping } = this.tables.runs.get(to)?.head ?? {};
    // A run that has failed goes on with its undos.
    if (body.type === "cancel" && (status === "running" || status === "paused") && !stopping && !this.revived.has(to))
      this.fail("messages", `${to} never got its cancel`);
  }

  private checkAttempt(row, after, { head, journal }, isCommanded, link) {
    const before = row?.attempts.get(after.seq)?.attempt;
    const name = `${head.after.id} #${after.seq}`;
    const had = (type) => journal.some((entry) => entry.type === type && entry.attempt === after.seq);
    if (after.output?.ticket) this.storedTickets.add(after.output.ticket);
    if (after.cause && !before?.cause) this.world.count(`attempt ${after.cause}`);
    if (!before && after.retries > 0) this.world.count("attempt retried");
    if (!before || isCommanded) return;
    if (had("childEnded") && this.isCalled(before.child)) this.fail("messages", `${name} was answered before its call`);
    if (!isDueBack(row, after.seq)) {
      // A join's output has the names of tasks, which a migration may change.
      const isRenamed =
        journal.some(({ type }) => type === "migrate") && isSameEnd(before, { ...after, output: before.output });
      if (hasEnded(before.status) && !isSameEnd(before, after) && !(isRenamed && !after.job)) this.fail("ended", name);
      if (before.exit && before.exit !== after.exit) this.fail("passes", `The token came back to ${name}`);
    }
    if (before.status === "running" && before.job && had("claim") && !had("release")) this.fail("claims", name);
    const isForeign = before.job?.server && before.job?.server !== link.server.runtime.serverId;
    const isTakenOver = isForeign && (had("executed") || had("release"));
    if (isTakenOver) this.checkTakeover(before.job?.server, name);
    const execution = this.executions.get(attemptId(head.after.id, after.seq));
    if (!execution || execution.server.isDead || execution.server.runtime.serverId !== before.job?.server) return;
    if (isTakenOver) this.checkFence(execution, after, name);
    else if (execution.outcome) this.checkResult(execution.outcome, row.head, before, after, journal, name);
  }

  private checkResult({ status }, { sweep, stopping }, before, after, journal, name) {
    const isStored = journal.some((entry) => entry.type === "executed" && entry.attempt === after.seq);
    if (isStored && after.status !== status) this.fail("results", `${name} ${status}, and is ${after.status}`);
    if (isStored && before.status === "canceling") this.world.count("result kept after a stop");
    // The run's timer carries the rest of a wide cancel, which waits for no result.
    if (sweep && stopping?.outcome.status === "canceled" && journal.some(({ attempt }) => attempt === 0)) return;
    if (before.status === "running" && after.status !== "running" && journal.every(({ type }) => type === "wake"))
      this.fail("results", `${name} ${status}, and a timer stopped it`);
  }

  private checkFence({ server, isGoing }, { lock, exit }, name) {
    if (!lock && exit !== "retried") return;
    if (server.isCutOff) this.world.count("fenced work taken over");
    if (isGoing && server.pausedUntilMs === 0) this.fail("fences", name);
  }

  private checkTakeover(owner, name) {
    this.world.count("task taken over");
    if (this.tables.servers.has(owner) && this.longestSilenceMs(owner) < LEASE_MS - CLOCK_ERROR_MS)
      this.fail("takeover", `${owner} lost ${name}`);
  }

  private checkTokens({ head, all }) {
    const lastSeqBeforeCommand = this.revived.get(head.id);
    // A child that is brought back reopens its parent's row, wherever that row's token has gone since.
    const mayBeInTwoPlaces = this.revived.has(head.id);
    const holders = all.filter(({ exit }) => exit === undefined);
    const isIdle = hasEnded(head.status) || waitsFor(head) !== undefined;
    // A wide run may have none while its timer has yet to put tokens back, or to end it.
    const awaitsTimer = !isIdle && head.sweep && (head.sweep.revival || head.stopping) && head.wakeAt !== undefined;
    if (isIdle !== (holders.length === 0) && !awaitsTimer)
      this.fail("tokens", `${head.id} is ${head.status} with ${holders.length}`);
    if (hasEnded(head.status) && head.sweep) this.fail("tokens", `${head.id} has ended with attempts left to look at`);
    for (const [index, attempt] of all.entries()) {
      if (attempt.exit !== undefined && !hasEnded(attempt.status))
        this.fail("tokens", `${head.id} #${attempt.seq} is open without a token`);
      for (let earlier = 0; earlier < index; earlier++) {
        const other = all[earlier];
        const isRepeat = other.from === attempt.from && other.seq > (lastSeqBeforeCommand ?? 0);
        const isTwin = isRepeat || (!mayBeInTwoPlaces && !other.exit && !attempt.exit);
        if (isTwin && tokenKey(other.token) === tokenKey(attempt.token))
          this.fail("passes", `${head.id} has one token at #${other.seq} and #${attempt.seq}`);
      }
    }
  }

  private checkUndos({ head, all }) {
    const fault = undoFault(head, all, ({ task }) => task.startsWith("undoable"), CLOCK_ERROR_MS);
    if (fault) this.fail("undos", `${head.id}: ${fault}`);
    if (hasEnded(head.status)) for (const { undo } of all) if (undo) this.world.count(`undo ${undo.state}`);
  }

  private checkAdmission({ head }, { type, attempt, at }, commitsBefore) {
    if (type !== "claim" && type !== "grant") return;
    const { lock, job, rate = job?.rate } = (attempt === 0 ? head : this.stored(head.id, attempt)) ?? {};
    // No workload has both a lock and a rate on what needs no claim, so its one grant is its beginning.
    if (rate && type === (job ? "claim" : "grant")) this.checkRate(rate, at);
    if (type === "claim" || !lock) return;
    this.world.count("lock granted");
    if (lock.rate) this.checkRate(lock.rate, at);
    // A command brings a run back with the slot that it had, room or not. Grants that begin later must count it.
    const isRevival = (run) => this.commanded.get(run.id) > commitsBefore;
    const holds = (item, run) => item.lock?.name === lock.name && lockStage(item) === "held" && !isRevival(run);
    const holders = scan(this.tables.runs, holds).length;
    if (holders > lock.slots) this.fail("limits", `${holders} hold ${lock.name}`);
  }

  private checkRate({ name, count, windowMs }, atMs) {
    const times = [...(this.admissions.get(name) ?? []), atMs].slice(-count - 1);
    this.admissions.set(name, times);
    if (times.length <= count) return;
    this.world.count("rate reached");
    if (Math.max(...times) - Math.min(...times) < windowMs) this.fail("limits", `${name} admitted at ${times}`);
  }
}

/** Whether a command that takes several steps has yet to put a token back at this attempt. */
function isDueBack({ head, attempts }, seq) {
  const found = attempts.get(seq)?.attempt;
  if (!found?.exit) return false;
  if (head.sweep?.revival?.ranges.some(([, first, last]) => first <= seq && seq <= last)) return true;
  if (found.status === "succeeded" && found.exit !== "dropped") return false;
  const around = ({ token }) => attempts.get(token.split || token.parent)?.attempt;
  for (let at = found; at; at = around(at)) if (at.reviving && at.dueAt !== undefined) return true;
  return false;
}
