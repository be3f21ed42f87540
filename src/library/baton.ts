// The calls of the API. Each group is implemented by a file in calls/.
import type { FlowName, QueueName, RunId, Start, TriggerName, Work } from "./flow-types.ts";
import type { Answers, Json, JsonObject, Requests } from "./shapes.ts";
import type {
  RunFilter as AnyRunFilter,
  ChangedRuns,
  FileReference,
  Firing,
  FlowSource,
  Holds,
  LoadedFlow,
  LogEntry,
  MatchingOptions,
  MockFunction,
  MockOptions,
  Moment,
  Namespace,
  PageOptions,
  Run,
  RunFile,
  RunOrPlan,
  RunSummary,
  StopOptions,
} from "./types.ts";

/** What a route takes, but for the fields that a call has as arguments, or fills in itself. */
type Options<At extends keyof Requests, Others extends string = "id"> = Omit<Requests[At], Others>;
type DryOptions<At extends keyof Requests, IsDry> = Options<At, "id" | "dryRun"> & { dryRun?: IsDry };
type RunFilter = AnyRunFilter<FlowName>;
type AnswerOptions = Options<"POST /v1/runs/:id/approve", "id" | "textFields">;

export interface Baton extends FlowCalls, RunCalls, AdminCalls {
  /** Where it is served, unless it is embedded without `listen`. */
  readonly url: string | undefined;
  /** Serves a queue's tasks until it is stopped. Resolves once the queue has been polled. */
  work: Work;
  /** Resolves once the run has ended, however it did. The signal ends the wait, and not the run. */
  wait<Output = Json>(run: RunId<Output> | string, options?: { signal?: AbortSignal }): Promise<Run<Output>>;
  /** Streams a file of the run. A worker gives its `task.id` in place of the run's, for a file in its input. */
  download(run: string, file: FileReference): AsyncIterable<Uint8Array>;
  /** Gives a reference for this program to pass within an hour, in an input, a signal or a task's output. */
  upload(name: string, content: string | Uint8Array | AsyncIterable<Uint8Array>): Promise<FileReference>;
  /** Stops the workers and ends the waits. Nothing of Baton then keeps the process alive. */
  close(options?: StopOptions): Promise<void>;
}

/** Its clock moves only during `wait` and `advance`, and never while a worker's function or a mock is running. */
export interface TestBaton extends Baton {
  now(): Date;
  /** Moves the clock on, as by `30d` or some milliseconds. It resolves once all that was due by then has happened. */
  advance(duration: string | number): Promise<void>;
  /** Gives a file, webhook or message trigger an event, such as `{ body: { ref: "main" } }`. Expressions see it as `trigger`. */
  fire<Name extends FlowName>(flow: Name, trigger: TriggerName<Name>, event?: object): Promise<Firing>;
  /** Has a function answer for a loaded flow's `run`, `http`, `sql`, `mail`, `publish`, `llm`, `mcp` or `copy` task, from now on. */
  mock<Input = JsonObject>(
    flow: FlowName,
    task: string,
    answer: MockFunction<Input>,
    options?: MockOptions,
  ): Promise<void>;
}

export interface FlowCalls {
  /** Saves all the flows or none. One gets a new version only if it has changed. */
  load(...sources: FlowSource[]): Promise<LoadedFlow[]>;
  /** As `load`. With `prune`, it also marks the flows as that set, and deletes those that have left it. */
  apply(sources: FlowSource | FlowSource[], options?: { prune?: string; dryRun?: false }): Promise<LoadedFlow[]>;
  /** Saves nothing. Plays the newest `count` runs of each changed flow through its new text. */
  apply(
    sources: FlowSource | FlowSource[],
    options: { prune?: string; dryRun: true; count?: number },
  ): Promise<Omit<Answers["POST /v1/deploys"], "saved"> & Required<Pick<Answers["POST /v1/deploys"], "flows">>>;
  flows(): Promise<Answers["GET /v1/flows"]>;
  /** The text and files of its latest version. */
  flow(flow: FlowName): Promise<Answers["GET /v1/flows/:flow"]>;
  /** Deletes a flow and stops its triggers. Runs under way go on. With `version`, that must be its latest. */
  delete(flow: string, options?: { version?: number }): Promise<void>;
  /** Saves an earlier version as the next, even of a deleted flow. With `replaces`, that must be its latest. */
  restore(flow: string, version: number, options?: { replaces?: number }): Promise<LoadedFlow>;

  /** Those that fire by themselves. */
  triggers(filter?: { flow?: FlowName }): Promise<Answers["GET /v1/triggers"]>;
  /** With the newest `count` (20) entries of its record. */
  trigger<Name extends FlowName>(
    flow: Name,
    trigger: TriggerName<Name>,
    options?: { count?: number },
  ): Promise<Answers["GET /v1/triggers/:flow/:trigger"]>;
  enableTrigger<Name extends FlowName>(
    flow: Name,
    trigger: TriggerName<Name>,
  ): Promise<Answers["GET /v1/triggers"][number]>;
  disableTrigger<Name extends FlowName>(
    flow: Name,
    trigger: TriggerName<Name>,
  ): Promise<Answers["GET /v1/triggers"][number]>;
  /** Fires the event of an entry in the record that has `canFireAgain`. */
  fireAgain<Name extends FlowName>(flow: Name, trigger: TriggerName<Name>, entry: number): Promise<Firing>;
  /** Fires each such event, oldest first. Those that reach no run again are `missed`, and stay. */
  fireAllAgain<Name extends FlowName>(
    flow: Name,
    trigger: TriggerName<Name>,
  ): Promise<{ fired: number; missed: number }>;
  /** The entries of such events, oldest first. */
  missedEvents<Name extends FlowName>(
    flow: Name,
    trigger: TriggerName<Name>,
    options?: { after?: number; count?: number },
  ): Promise<Answers["GET /v1/triggers/:flow/:trigger/missed"]>;
  missedEvent<Name extends FlowName>(
    flow: Name,
    trigger: TriggerName<Name>,
    entry: number,
  ): Promise<Answers["GET /v1/triggers/:flow/:trigger/missed/:entry"]>;
  /** Streams an event whose entry has `unreadBytes`. */
  unreadBytes<Name extends FlowName>(flow: Name, trigger: TriggerName<Name>, entry: number): AsyncIterable<Uint8Array>;
  /** Deletes one such event or all, and gives how many that were. */
  discardMissed<Name extends FlowName>(flow: Name, trigger: TriggerName<Name>, entry: number | "all"): Promise<number>;
  /** Puts a schedule's past times in line. `from` and `to` are in the schedule's zone. */
  backfill<Name extends FlowName>(
    flow: Name,
    trigger: TriggerName<Name>,
    options: Options<"POST /v1/triggers/:flow/:trigger/backfill", "flow" | "trigger">,
  ): Promise<Answers["POST /v1/triggers/:flow/:trigger/backfill"]>;

  /** The definitions that wait for approval. */
  submissions(): Promise<Answers["GET /v1/submissions"]>;
  /** With the text that runs now, and the submitted one. */
  submission(id: string): Promise<Answers["GET /v1/submissions/:id"]>;
  /** Plays the newest `count` runs of a submitted flow through its text. */
  dryRunSubmission(id: string, options?: { count?: number }): Promise<Answers["GET /v1/submissions/:id/dry-run"]>;
  approveSubmission(id: string, options?: Options<"POST /v1/submissions/:id/approve">): Promise<void>;
  rejectSubmission(id: string, options?: Options<"POST /v1/submissions/:id/reject">): Promise<void>;
  rejections(): Promise<Answers["GET /v1/rejections"]>;
}

export interface RunCalls {
  /** Resolves once the run is on disk. */
  start: Start;
  get<Output = Json>(run: RunId<Output> | string): Promise<Run<Output>>;
  /** Newest first. */
  runs(filter?: RunFilter & PageOptions): Promise<RunSummary[]>;
  countRuns(filter?: RunFilter): Promise<number>;
  /** Groups failed runs by flow, task and error. `since` and `until` are about when they failed. */
  failures(
    filter?: Omit<RunFilter, "status" | "endedSince" | "endedUntil"> & { count?: number },
  ): Promise<Answers["GET /v1/failures"]>;
  /** Those that wait for an answer. */
  approvals(filter?: RunFilter): Promise<Answers["GET /v1/approvals"]>;
  /** What the run waits for or why it ended, and why it took its edges. */
  why(run: string, options?: { slow?: false }): Promise<Answers["GET /v1/runs/:id/why"]>;
  /** The chain of attempts that decided the run's length, and what each waited for. */
  why(run: string, options: { slow: true }): Promise<Answers["GET /v1/runs/:id/slow"]>;
  /** Of the flow's newest runs, newest first. */
  durations(flow: string, options?: { dialect?: string; count?: number }): Promise<Answers["GET /v1/runs/durations"]>;
  /** Who did what to the run. */
  history(run: string): Promise<Answers["GET /v1/runs/:id/history"]>;
  /** The version of the flow that the run keeps. */
  source(run: string): Promise<Answers["GET /v1/runs/:id/source"]>;
  /** The text of a test case that repeats the run. */
  asTest(run: string): Promise<string>;
  /** What the run's tasks have written so far. */
  logs(run: string): Promise<LogEntry[]>;
  /** As `logs`, but it goes on until the run has ended. */
  followLogs(run: string, options?: { signal?: AbortSignal }): AsyncIterable<LogEntry>;
  /** The files that the run's tasks have kept so far. */
  files(run: string): Promise<RunFile[]>;

  /** The run may still be `canceling`. `force` skips the commands' grace, and every `undo` and `finally`. */
  cancel<IsDry extends boolean = false>(
    run: string,
    options?: DryOptions<"POST /v1/runs/:id/cancel", IsDry>,
  ): Promise<RunOrPlan<IsDry>>;
  pause(run: string): Promise<Run>;
  resume(run: string): Promise<Run>;
  /** Sets an ended run going again. With `undo`, it only tries again the undos that failed or were skipped. */
  retry<IsDry extends boolean = false>(
    run: string,
    options?: DryOptions<"POST /v1/runs/:id/retry", IsDry>,
  ): Promise<RunOrPlan<IsDry>>;
  /** Moves a going or failed run to another version. A dry run says whether it would move, or throws why not. */
  migrate<IsDry extends boolean = false>(
    run: string,
    options?: DryOptions<"POST /v1/runs/:id/migrate", IsDry>,
  ): Promise<IsDry extends true ? Extract<Answers["POST /v1/runs/:id/migrate"], { moves: boolean }> : Run>;
  /** Starts a new run of the latest version, with this one's trigger, time and inputs, but for those in `input`. */
  rerun(run: string, options?: { input?: object; confirmed?: boolean }): Promise<Run>;
  /** Marks a failure as seen, so that `failures` and the console leave it out. */
  acknowledge(run: string): Promise<Run>;
  /** Ends an open task by hand, or passes over a failed item. */
  resolve(run: string, task: string, how: Options<"POST /v1/runs/:id/resolve", "id" | "task">): Promise<Run>;
  /** `task` is needed only if several approvals wait. */
  approve(run: string, options?: AnswerOptions): Promise<Run>;
  reject(run: string, options?: AnswerOptions): Promise<Run>;
  /** Gives data to the run's `signal` task of that name, now or when it is reached. A run takes only one with each `once`. */
  signal(run: string, name: string, data?: unknown, options?: { once?: string }): Promise<Run>;
  /** Deletes an ended run for good, with the `others` that it waited for or that alerted of it. It needs an admin. */
  erase(run: string, options?: { dryRun?: boolean }): Promise<Answers["POST /v1/runs/:id/erase"]>;

  /** This and the others named `…Matching` change each run that matches. They reject a filter that is empty. */
  cancelMatching(
    filter: RunFilter,
    options?: MatchingOptions & { reason?: string; force?: boolean },
  ): Promise<ChangedRuns>;
  signalMatching(
    filter: RunFilter,
    name: string,
    data?: unknown,
    options?: MatchingOptions & { once?: string },
  ): Promise<ChangedRuns>;
  /** The filter's `status` is `failed` by default. */
  retryMatching(
    filter: RunFilter,
    options?: MatchingOptions & Options<"POST /v1/runs/:id/retry", "id" | "attempt" | "endedAt">,
  ): Promise<ChangedRuns>;
  /** Without a `status`, the filter matches the runs that are going or have failed. */
  migrateMatching(
    filter: RunFilter,
    options?: MatchingOptions & Options<"POST /v1/runs/:id/migrate">,
  ): Promise<Answers["POST /v1/runs/migrate"]>;
  acknowledgeMatching(filter: RunFilter, options?: MatchingOptions): Promise<ChangedRuns>;
  eraseMatching(filter: RunFilter, options?: MatchingOptions): Promise<ChangedRuns>;
}

export interface AdminCalls {
  /** Lets no attempt begin, in all flows or those that match a pattern, while those under way end. */
  hold(options?: { flow?: string; wholeServer?: boolean }): Promise<Holds>;
  /** Ends the hold with this pattern, or all holds. */
  release(options?: { flow?: string }): Promise<Holds>;
  holds(): Promise<Holds>;
  queues(): Promise<Answers["GET /v1/queues"]>;
  pauseQueue(queue: QueueName): Promise<Answers["POST /v1/queues/pause"]>;
  resumeQueue(queue: QueueName): Promise<Answers["POST /v1/queues/resume"]>;
  locks(): Promise<Answers["GET /v1/locks"]>;
  /** Its holder goes on without it. `run` says which, if it has several. */
  breakLock(name: string, options?: Options<"POST /v1/locks/break", "name">): Promise<Answers["POST /v1/locks/break"]>;

  /** The values that flows read as `settings.NAME`, by name. */
  settings(): Promise<Record<string, string>>;
  /** Runs that have started keep the value that they had. */
  setSetting(name: string, value: string): Promise<void>;
  deleteSetting(name: string): Promise<void>;
  /** Their names, and never their values. */
  secrets(): Promise<Answers["GET /v1/secrets"]>;
  setSecret(name: string, value: string): Promise<void>;
  deleteSecret(name: string): Promise<void>;

  keys(): Promise<Answers["GET /v1/keys"]>;
  /** The `key` that it gives cannot be read again. */
  createKey(name: string, options: Options<"POST /v1/keys", "name">): Promise<Answers["POST /v1/keys"]>;
  revokeKey(name: string): Promise<void>;
  /** A link that signs a browser in to the console, once. */
  consoleLink(): Promise<string>;
  /** Who did what, newest first. */
  audit(
    filter?: Options<"GET /v1/audit/count", "since"> & PageOptions & { since?: Moment },
  ): Promise<Answers["GET /v1/audit"]>;

  /** Those that the key may use. */
  namespaces(): Promise<Namespace[]>;
  /** This and the next two need an admin of `default`. */
  createNamespace(name: string, options?: { allowServer?: boolean }): Promise<Namespace>;
  changeNamespace(name: string, options: { allowServer: boolean }): Promise<Namespace>;
  /** Deletes all that is in it. It is refused while runs are going there. */
  deleteNamespace(name: string): Promise<void>;

  agents(): Promise<Answers["GET /v1/agents"]>;
  /** The token enrols one agent. */
  createAgentToken(options?: Requests["POST /v1/agents/tokens"]): Promise<Answers["POST /v1/agents/tokens"]>;
  /** Replaces its labels. */
  labelAgent(name: string, labels: Record<string, string>): Promise<void>;
  /** Has it serve these namespaces, beside its own. */
  shareAgent(name: string, namespaces: string[]): Promise<void>;
  removeAgent(name: string): Promise<void>;
}
