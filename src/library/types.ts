// With errors.ts and index.ts, this is all that the package declares. They import nothing else's types.

/** An integer that a `number` cannot hold exactly is a `bigint`. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

/** Is told of trouble in the background, where there is no caller. `console` and pino's loggers fit. */
export interface Logger {
  warn(message: string): void;
  error(error: unknown): void;
}

export interface OpenOptions {
  /** A SQLite file, `:memory:`, or a postgres:// or mysql:// URL. Default: `baton.db` in the data folder. */
  db?: string;
  /** The folder for keys and commands' files. Default: `.baton`. */
  data?: string;
  /** Where its calls and workers act. It must exist. Default: `default`. */
  namespace?: string;
  /** Also serves the console, the command line, agents and other programs. Port 0 takes a free one. */
  listen?: { port: number; host?: string; publicUrl?: string; anonymousConductor?: boolean };
  limits?: Partial<Limits>;
  /** How long a run is kept after its end. Default: for ever. */
  retentionMs?: number;
  /** Encrypts secrets, and data that holds one. Default on SQLite: the one in the data folder. */
  secretsKey?: string;
  /** The key that `secretsKey` replaces. It is needed for one start. */
  oldSecretsKey?: string;
  /** Keeps files in `s3://BUCKET/PREFIX`, with the keys in the `AWS_*` variables. Default: in the database. */
  blobs?: string;
  /** The server that `mail` tasks go through, as `smtp://user:password@host:587`. */
  smtpUrl?: string;
  mailFrom?: string;
  /** Default: `console`, which writes these to stderr. */
  log?: Logger;
}

export interface Limits {
  payloadBytes: number;
  fileBytes: number;
  flowFiles: number;
  runBytes: number;
  jsonDepth: number;
  tasks: number;
  nesting: number;
  symbols: number;
  triggers: number;
  calendarDays: number;
  fanOut: number;
  familyRuns: number;
  visits: number;
  logBytes: number;
  scriptMs: number;
  scriptBytes: number;
  readMs: number;
  commandSlots: number;
  httpSlots: number;
}

export interface ConnectOptions {
  /** The server's address, such as `http://127.0.0.1:8080`. */
  url: string;
  key: string;
  /** Where its calls and workers act. Default: the key's only one, or else `default`. */
  namespace?: string;
  /** A PEM certificate to trust for an https:// server. */
  ca?: string;
  /** Default: `console`, which writes these to stderr. */
  log?: Logger;
}

export interface Baton {
  /** Where it is served, unless it is embedded without `listen`. */
  readonly url: string | undefined;
  /** Saves all the flows or none. One gets a new version only if it has changed. */
  load(...sources: FlowSource[]): Promise<LoadedFlow[]>;
  /** As `load`. With `prune`, it also marks the flows as that set, and deletes those that have left it. */
  apply(sources: FlowSource | FlowSource[], options?: { prune?: string }): Promise<LoadedFlow[]>;
  /** Deletes a flow and stops its triggers. Runs under way go on. With `version`, that must be its latest. */
  delete(flow: string, options?: { version?: number }): Promise<void>;
  /** Saves an earlier version as the next, even of a deleted flow. With `replaces`, that must be its latest. */
  restore(flow: string, version: number, options?: { replaces?: number }): Promise<LoadedFlow>;
  /** Serves a queue's tasks until it is stopped. Resolves once the queue has been polled. */
  work<Input = JsonObject>(queue: string, perform: WorkFunction<Input>, options?: WorkOptions): Promise<Worker>;
  /** Resolves once the run is on disk. */
  start(flow: string, input?: object, options?: StartOptions): Promise<Run>;
  get<Output = Json>(run: string): Promise<Run<Output>>;
  /** Resolves once the run has ended, however it did. The signal ends the wait, and not the run. */
  wait<Output = Json>(run: string, options?: { signal?: AbortSignal }): Promise<Run<Output>>;
  /** The run may still be `canceling`. `force` skips the commands' grace and every `finally`. */
  cancel(run: string, options?: { reason?: string; force?: boolean }): Promise<Run>;
  /** Gives data to the run's `signal` task of that name, now or when it is reached. */
  signal(run: string, name: string, data?: unknown): Promise<Run>;
  /** Deletes an ended run for good, with the `others` that it waited for or that alerted of it. It needs an admin. */
  erase(
    run: string,
    options?: { dryRun?: boolean },
  ): Promise<{ run: string; flow: string; others: number; done: boolean }>;
  /** This and the others named `…Matching` change each run that matches. They reject a filter that is empty. */
  cancelMatching(
    filter: RunFilter,
    options?: MatchingOptions & { reason?: string; force?: boolean },
  ): Promise<ChangedRuns>;
  signalMatching(filter: RunFilter, name: string, data?: unknown, options?: MatchingOptions): Promise<ChangedRuns>;
  /** The filter's `status` is `failed` by default. */
  retryMatching(
    filter: RunFilter,
    options?: MatchingOptions & { from?: string; failedItems?: boolean; item?: number; keep?: boolean },
  ): Promise<ChangedRuns>;
  eraseMatching(filter: RunFilter, options?: MatchingOptions): Promise<ChangedRuns>;
  /** What the run's tasks have written so far. */
  logs(run: string): Promise<LogEntry[]>;
  /** The values that flows read as `settings.NAME`, by name. */
  settings(): Promise<Record<string, string>>;
  /** Runs that have started keep the value that they had. */
  setSetting(name: string, value: string): Promise<void>;
  deleteSetting(name: string): Promise<void>;
  /** The files that the run's tasks have kept so far. */
  files(run: string): Promise<RunFile[]>;
  /** Streams a file of the run. A worker gives its `task.id` in place of the run's, for a file in its input. */
  download(run: string, file: FileReference): AsyncIterable<Uint8Array>;
  /** Gives a reference for this program to pass within an hour, in an input, a signal or a task's output. */
  upload(name: string, content: string | Uint8Array | AsyncIterable<Uint8Array>): Promise<FileReference>;
  /** Lets no attempt begin, in all flows or those that match a pattern, while those under way end. */
  hold(options?: { flow?: string; wholeServer?: boolean }): Promise<Holds>;
  /** Ends the hold with this pattern, or all holds. */
  release(options?: { flow?: string }): Promise<Holds>;
  holds(): Promise<Holds>;
  /** Those that the key may use. */
  namespaces(): Promise<Namespace[]>;
  /** This and the next two need an admin of `default`. */
  createNamespace(name: string, options?: { allowServer?: boolean }): Promise<Namespace>;
  changeNamespace(name: string, options: { allowServer: boolean }): Promise<Namespace>;
  /** Deletes all that is in it. It is refused while runs are going there. */
  deleteNamespace(name: string): Promise<void>;
  /** Stops the workers and ends the waits. Nothing of Baton then keeps the process alive. */
  close(options?: StopOptions): Promise<void>;
}

/**
 * The path or URL of a file or folder, a folder with its subfolders, or a flow's YAML with the name that it has unless
 * it gives one.
 */
export type FlowSource = string | URL | { folder: string | URL; recursive?: boolean } | { name: string; text: string };

/** A run must match all that is given. A time is a `Date`, or ISO 8601 text. */
export interface RunFilter {
  flow?: string;
  status?: Run["status"];
  trigger?: string;
  /** Started at or after. */
  since?: Date | string;
  /** Started before. */
  until?: Date | string;
  endedSince?: Date | string;
  endedUntil?: Date | string;
  /** Has each of these inputs, at any depth. Case is ignored. */
  input?: Record<string, string | number | bigint | boolean>;
  /** Found in the input, output or correlation id. */
  text?: string;
}

export interface MatchingOptions {
  /** Changes nothing, and says of each run whether it would be refused. */
  dryRun?: boolean;
  /** How many runs a second. Default: 20. */
  rate?: number;
  /** Leaves the runs that have not had their turn, and resolves with those that have. */
  signal?: AbortSignal;
}

export interface ChangedRuns {
  /** How many runs matched. */
  total: number;
  /** Newest first. `refused` says why a run was left as it was. */
  runs: { id: string; refused: string | null }[];
}

export interface Holds {
  holds: { flow: string | null; wholeServer: boolean; by: string; since: string }[];
  /** How many runs wait for a release. */
  waiting: number;
  /** How many attempts of held flows have yet to end. `attempts` has the oldest 100. */
  underWay: number;
  attempts: { id: string; run: string; flow: string; task: string; startedAt: string | null }[];
}

export interface Namespace {
  name: string;
  /** Whether its flows may use the server's own host. */
  allowServer: boolean;
  /** Null for `default`. */
  createdAt: string | null;
}

export interface LoadedFlow {
  name: string;
  version: number;
  changed: boolean;
  /** What keeps it from starting, such as a setting that is not set. */
  notes?: string[];
  /** Set if the server has it wait for approval. `version` is then the one that runs, or 0. */
  submission?: string;
  /** Set if it has left its set. */
  deleted?: boolean;
}

/** A mistake in a flow's text. Lines and columns count from 1. */
export interface Problem {
  code: string;
  message: string;
  file: string;
  line: number;
  column: number;
}

/** What it returns is the task's output, and a throw fails the attempt. */
// biome-ignore lint/suspicious/noConfusingVoidType: a function that returns nothing is not one that returns undefined
export type WorkFunction<Input = JsonObject> = (input: Input, task: Task) => object | void | Promise<object | void>;

export interface Task {
  /** The attempt's id. */
  readonly id: string;
  readonly name: string;
  readonly run: string;
  readonly flow: string;
  /** How many tries came before this one. */
  readonly retries: number;
  /** Fires when the function should stop. Its `reason` is an `Interruption`. */
  readonly signal: AbortSignal;
  /** Adds a line to the run's log. */
  readonly log: (line: string) => void;
}

export interface WorkOptions {
  /** How many of the queue's tasks it has at once. Default: 1. */
  concurrency?: number;
}

export interface Worker {
  /** Claims no more, fires its functions' signals, and resolves when their tasks are answered or given back. */
  stop(options?: StopOptions): Promise<void>;
}

export interface StopOptions {
  /** How long what is running has to end. Default: 20 seconds. */
  drainMs?: number;
}

export interface StartOptions {
  /** Default: the flow's one manual trigger. */
  trigger?: string;
  /** A second start of the flow with this key gives the first run. */
  once?: string;
  /** Needed for a trigger with `confirm: true`. */
  confirmed?: boolean;
}

/** Baton does not check `Output`: it is what the caller knows of the flow's `outputs`. */
export type Run<Output = Json> = RunFacts &
  (
    | { status: "succeeded"; output: Output }
    | { status: "running" | "paused" | "canceling" | "failed" | "canceled"; output: Json }
  );

/** Times are ISO 8601 in UTC. */
interface Progress {
  id: string;
  /** Why it did not succeed. With the cause `lost`, what it did is unknown. */
  error: string | null;
  cause: "timeout" | "lost" | null;
  endedAt: string | null;
  /** Set if `***` stands for a secret in it. Tasks get the true values. */
  masked?: true;
}

interface RunFacts extends Progress {
  flow: string;
  version: number;
  trigger: string;
  input: JsonObject;
  /** The run that called it. */
  parent: string | null;
  startedAt: string;
  /** Each try of each task, in order of creation. */
  attempts: Attempt[];
}

export type FileReference = { name: string; bytes: number; sha256: string };
export type RunFile = FileReference & { task: string; item: number | null; attempt: string; path: string };

export interface Attempt extends Progress {
  /** Those that it kept, by path. */
  files?: Record<string, FileReference>;
  task: string;
  status: "waiting" | "queued" | "running" | "canceling" | "succeeded" | "failed" | "canceled";
  output: Json;
  retries: number;
  /** Its index in the nearest `each`. */
  item: number | null;
  /** The run that it called. */
  child: string | null;
  startedAt: string | null;
}

export interface LogEntry {
  attempt: string;
  task: string;
  at: string;
  stream: "stdout" | "stderr" | "worker" | "baton";
  /** A piece of the output, which need not be one whole line. */
  text: string;
  /** Set if `***` stands for a secret in it. */
  masked?: true;
}
