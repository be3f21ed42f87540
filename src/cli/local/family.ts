import pLimit from "p-limit";
import type { RunEvent } from "../../engine/events.ts";
import type { Graph } from "../../engine/graph.ts";
import { type Attempt, hasEnded, type Launch, type RunHead } from "../../engine/run.ts";
import type { Run } from "../../engine/state.ts";
import { approvalRequest, LOCAL_STARTER as BY } from "../../flow/verbs/approval.ts";
import { awaitedSignal } from "../../flow/verbs/signal.ts";
import type { Needs } from "../../service/needs.ts";
import { attemptJson, type RunJson, runJson, runSummary } from "../../service/runs/run-json.ts";
import { placementOf } from "../../tasks/placement.ts";
import { attemptName } from "../attempt-rows.ts";
import { describeResult } from "../format.ts";
import type { Progress } from "./progress.ts";

const NO_AGENTS = 'Agents connect only to a server. Use "baton serve", then "baton apply" and "baton start".';

/** What only a dialect knows of its runs. */
export interface Habits {
  /** A run that an ended one has set off. */
  sequelOf(head: RunHead): string | undefined;
  /** Whether only a call to the API can end the attempt. */
  awaitsCall(attempt: Attempt, run: Run, graph: Graph): boolean;
}

/** A run and all the runs that it calls, awaited or not. A store given with `--db` may hold others. */
export class Family {
  /** The ids of the members that have not ended, some of which have yet to start. */
  private readonly members = new Set<string>();
  private readonly ended = new Set<string>();
  private readonly open = new Set<string>();
  /** By run and attempt, the approvals that are being asked or wait their turn. */
  private readonly questions = new Map<string, AbortController>();
  private readonly inTurn = pLimit(1);
  private root = "";
  private cancellation: { reason: string; force: boolean } | undefined;
  private settle: { resolve(): void; reject(error: unknown): void } | undefined;

  constructor(
    private readonly needs: Needs,
    private readonly progress: Progress,
    private readonly hasWorkers: boolean,
    private readonly habits?: Habits,
  ) {
    needs.runs.observers.push({
      committed: (changed) => {
        for (const { run, attempts } of changed) {
          const revised = Array.from(attempts.values(), ({ after }) => after);
          if (this.members.has(run.head.id)) this.notice(run, revised);
        }
      },
    });
  }

  /** Resolves with the first run once every member has ended. */
  async run(launch: Launch): Promise<RunJson> {
    await new Promise<void>((resolve, reject) => {
      this.settle = { resolve, reject };
      this.needs.runs
        .start(launch, BY, ({ run }) => {
          this.root = run.head.id;
          this.members.add(this.root);
          // Its first commit was told of before its id was known here.
          this.notice(run, [...run.attempts.values()]);
        })
        .catch(reject);
    });
    return (await this.needs.runs.readRun(this.root, runJson)) as RunJson;
  }

  cancel(reason: string, force: boolean): void {
    this.cancellation = { reason, force };
    for (const id of force && this.root ? [this.root] : this.open) this.sendCancel(id);
  }

  private notice(run: Run, changed: Attempt[]): void {
    const { head } = run;
    // A forced cancel reaches the rest of its family by itself.
    if (!this.open.has(head.id) && !(head.lineage && this.cancellation?.force)) this.sendCancel(head.id);
    this.open.add(head.id);
    for (const attempt of changed) {
      if (attempt.child && !hasEnded(attempt.status)) this.members.add(attempt.child);
      if (attempt.status === "queued" && placementOf(attempt.job?.executor)) this.fail(run, attempt, NO_AGENTS);
      if (!this.hasWorkers) this.failUnserved(run, attempt);
      this.ask(head, attempt);
    }
    this.show(run, changed);
    if (!hasEnded(head.status)) return;
    if (head.id !== this.root && !head.parent) this.progress.note(describeResult(runSummary(head)));
    const sequel = this.habits?.sequelOf(head);
    if (sequel) this.expect(sequel);
    this.leave(head.id);
  }

  /** Waits for a run that is about to start, unless it fails to. */
  private expect(id: string): void {
    this.members.add(id);
    this.open.add(id);
    this.needs.runs
      .readRun(id, ({ run }) => !hasEnded(run.head.status))
      .then((isGoing) => isGoing || this.leave(id), this.settle?.reject);
  }

  private leave(id: string): void {
    this.members.delete(id);
    this.open.delete(id);
    // Later runs of the same commit may be new members.
    queueMicrotask(() => this.open.size === 0 && this.settle?.resolve());
  }

  private show(run: Run, changed: Attempt[]): void {
    const graph = this.needs.definitions.cachedGraph(run.head);
    const prefix = run.head.id === this.root ? "" : `${run.head.flow}/`;
    // An attempt whose token is parked changes once more as that leaves, and only then is it known to be handled.
    const told = changed.filter(({ status, exit }) => !hasEnded(status) || exit !== undefined);
    const shown = told.filter((each) => this.isNews(run, each)).map((each) => attemptJson(each, run, graph));
    this.progress.update(shown.map((attempt) => ({ name: prefix + attemptName(attempt), attempt })));
  }

  /** An attempt that has ended changes again as it is undone. */
  private isNews({ head }: Run, { seq, status }: Attempt): boolean {
    const id = `${head.id} ${seq}`;
    if (!hasEnded(status)) this.ended.delete(id);
    else if (this.ended.has(id)) return false;
    else if (head.undos) this.ended.add(id);
    return true;
  }

  private failUnserved(run: Run, attempt: Attempt): void {
    const [{ status }, queue] = [attempt, attempt.job?.queue];
    const fail = (error: string): void => this.fail(run, attempt, error);
    const graph = this.needs.definitions.cachedGraph(run.head);
    if (status === "queued" && queue) {
      const note = graph?.explainer?.queueNote?.(attempt, run);
      fail(`No worker can reach the queue "${queue}". Add --port to serve workers.${note ? ` ${note}.` : ""}`);
    } else if (awaitedSignal(attempt))
      fail('No signal can reach this run. Add --port, and send it with "baton signal".');
    else if (approvalRequest(attempt) && !process.stdin.isTTY)
      fail('There is no terminal to ask on. Add --port, and answer with "baton approve".');
    else if (graph && this.habits?.awaitsCall(attempt, run, graph))
      fail("Only a call to the API can end this task. Add --port to serve it.");
  }

  private fail(run: Run, { seq }: Attempt, error: string): void {
    this.send(run.head.id, { type: "report", attempt: seq, outcome: { status: "failed", error, final: true } });
  }

  /** Asks one approval at a time, and takes a question back once its attempt has ended. */
  private ask(head: RunHead, attempt: Attempt): void {
    const [key, request] = [`${head.id} ${attempt.seq}`, approvalRequest(attempt)];
    if (!request) this.questions.get(key)?.abort();
    if (!request || this.questions.has(key) || !process.stdin.isTTY) return;
    const question = new AbortController();
    this.questions.set(key, question);
    this.inTurn(async () => {
      const { askApproval } = await import("./approvals.ts");
      const event = await askApproval({ head, attempt, request, signal: question.signal }, this.progress);
      if (event) this.send(head.id, event);
    }).catch(this.settle?.reject);
  }

  private sendCancel(id: string): void {
    if (this.cancellation) this.send(id, { type: "cancel", ...this.cancellation });
  }

  private send(id: string, event: RunEvent): void {
    this.needs.runs.send(id, { event, by: BY }).catch(this.settle?.reject);
  }
}
