import { hostname } from "node:os";
import type { RequestOf } from "../client/routes.ts";
import type { Outcome } from "../engine/run.ts";
import { messageOf } from "../engine/run-ending.ts";
import type { Json } from "../expressions/json.ts";
import type { Limits } from "../expressions/limits.ts";
import { Mask } from "../expressions/mask.ts";
import { steadyClock } from "../runtime/clock.ts";
import { AttemptLog } from "../runtime/dispatch/attempt-log.ts";
import { Execution, type executionBudgets, type StopReason, TIMED_OUT } from "../runtime/dispatch/execution.ts";
import type { Claim, Orders, Stop } from "../service/agents/protocol.ts";
import { commandExecutor } from "../tasks/command/command.ts";
import { identifySelf, isAnotherLiveProcess, type ProcessIdentity } from "../tasks/command/process-group.ts";
import { copyExecutors } from "../tasks/copy/executors.ts";
import type { Pipes } from "../tasks/copy/half.ts";
import type { Executor } from "../tasks/executor.ts";
import { lostOutcome } from "../tasks/placement.ts";
import type { Users } from "../tasks/users/accounts.ts";
import type { Link } from "./link.ts";
import { filesOnServer, type Transfers } from "./run-files.ts";
import { type Tell, Uploads } from "./uploads.ts";

export interface Site {
  link: Link;
  transfers: Transfers;
  workDir: string;
  users: Users;
  limits: Limits;
  budgets: ReturnType<typeof executionBudgets>;
  /** Fires when the agent gives up telling the server anything. */
  silenced: AbortSignal;
}

/** Who began an attempt, and what its executor kept. */
type Handle = { host: string; owner: ProcessIdentity; kept: Json; isFenced?: boolean };

const CUT_SHORT: Record<StopReason, Outcome> = {
  asked: { status: "canceled" },
  timeout: TIMED_OUT,
  closing: lostOutcome("The agent was stopped while this was running", false),
  "cut off": lostOutcome("The agent could not reach the server, and stopped this before its lease ended", false),
};

/** One attempt on an agent, from its claim until the server has its result. */
export class Job {
  readonly claim: Claim;
  readonly executorName: string;
  /** What the server has asked for so far. */
  stopped: Stop | undefined;
  /** It was still going when its time was up. */
  hasOverrun: true | undefined;
  /** It will stop by itself when its time is up. */
  isTimed: true | undefined;
  private readonly tell: Tell = (at, body, signal = this.site.silenced) =>
    this.site.link.ask(at, () => ({ ...this.claim, ...body }) as RequestOf<typeof at>, signal);
  private readonly uploads = new Uploads(this.tell);
  private readonly execution: Execution;
  private isFenced = false;

  constructor(
    { id, claims, executor }: Claim & { executor: string },
    private readonly site: Site,
    onOverrun: () => void,
  ) {
    this.claim = { id, claims };
    this.executorName = executor;
    this.execution = new Execution(steadyClock, () => {
      this.hasOverrun = true;
      onOverrun();
    });
  }

  /** Without `order`, it is the agent itself that is stopping. */
  stop(order?: Stop): void {
    this.stopped = order ?? this.stopped;
    this.execution.stop(order ? "asked" : "closing", order === "forced");
  }

  untime(): void {
    this.isTimed = undefined;
    this.execution.stopAt(undefined);
  }

  /** The agent's lease is about to end. */
  fence(isForced: boolean): void {
    if (this.isFenced) this.execution.stop("cut off", isForced);
  }

  async run(order: Orders["start"][number]): Promise<Outcome> {
    const { run, input, secrets, masks = secrets, timeoutMs, isFenced = false } = order;
    this.isFenced = isFenced;
    this.isTimed = timeoutMs === undefined ? undefined : true;
    const mask = new Mask(masks);
    const { limits, budgets } = this.site;
    const log = new AttemptLog(limits, (chunks) => this.uploads.log(chunks), mask, budgets.logs);
    const work = (signal: AbortSignal, force: AbortSignal): Promise<Outcome> =>
      this.executor().run(input, signal, {
        runId: run,
        attemptId: this.claim.id,
        force,
        mask,
        files: filesOnServer(this.site.link, this.site.transfers, this.claim, signal),
        log: (stream, text) => log.write(stream, text),
        reserve: (bytes) => this.execution.reserve(budgets.outputs, bytes),
        keep: async (kept) => {
          const handle: Handle = { host: hostname(), owner: await identifySelf(), kept, isFenced };
          // The attempt may have been canceled or given to another agent, and then nothing must begin here.
          const { mayBegin } = await this.tell("POST /v1/agent/begin", { handle });
          if (!mayBegin) this.stop("asked");
        },
      });
    const outcome = await this.execution.run(timeoutMs === undefined ? undefined : steadyClock.now() + timeoutMs, work);
    await log.close();
    const { reason = "asked" } = this.execution;
    return this.report(outcome.status === "canceled" ? CUT_SHORT[reason] : outcome).finally(this.execution.release);
  }

  async recover({ handle }: Orders["recover"][number]): Promise<Outcome> {
    const { host, owner, kept } = handle as Handle;
    if (host !== hostname() || (await isAnotherLiveProcess(owner)))
      return this.report(lostOutcome("Another process took over from the agent while this was running", true));
    // Without a result, the same order would come again at once.
    const failure = await this.executor().recover?.(kept).catch(messageOf);
    const reason = `The agent restarted while this was running${failure ? `, and could not clean up (${failure})` : ""}`;
    return this.report(lostOutcome(reason, failure !== undefined));
  }

  private async report(outcome: Outcome): Promise<Outcome> {
    await this.uploads.result(outcome).catch((error: unknown) => {
      const reason = `The task ${outcome.status}, but its result was refused: ${messageOf(error)}`;
      return this.tell("POST /v1/agent/result", { outcome: { status: "failed", error: reason } });
    });
    return outcome;
  }

  private executor(): Executor {
    // The server knows which pipe is this attempt's.
    const pipes: Pipes = {
      put: (_pipe, _n, body, signal) => this.uploads.piece(body, signal),
      take: async (_pipe, n, signal) => {
        for (;;) {
          const { isDone, body = "" } = await this.tell("POST /v1/agent/piece", { n }, signal);
          if (isDone) return body;
        }
      },
    };
    const all: Record<string, Executor> = {
      command: commandExecutor(this.site),
      ...copyExecutors({ ...this.site, pipes }),
    };
    const executor = all[this.executorName];
    if (!executor) throw new Error(`This agent cannot run "${this.executorName}". Upgrade it`);
    return executor;
  }
}
