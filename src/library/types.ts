// With baton.ts, errors.ts, index.ts and shapes.ts, this is all that the package declares. They import no other types.
import type { Answers, Json, JsonObject, Requests } from "./shapes.ts";

export type { Json, JsonObject };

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
  /** The types of Conductor's tasks, such as `KAFKA_PUBLISH`, that it runs in place of workers. */
  conductorModules?: string[];
  /** Default: `console`, which writes these to stderr. */
  log?: Logger;
}

export interface Limits {
  payloadBytes: number;
  fileBytes: number;
  mailBytes: number;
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

/**
 * The path or URL of a file or folder, a folder with its subfolders, or a flow's YAML with the name that it has unless
 * it gives one.
 */
export type FlowSource = string | URL | { folder: string | URL; recursive?: boolean } | { name: string; text: string };

export type Holds = Answers["GET /v1/holds"];
export type Namespace = Answers["POST /v1/namespaces"];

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
  /** It is refused unless this is the flow's latest version. */
  ifVersion?: number;
}

/** Times are ISO 8601 in UTC. Baton does not check `Output`: it is what the caller knows of the flow's `outputs`. */
export type Run<Output = Json> = Omit<Answers["GET /v1/runs/:id"], "status" | "output"> &
  (
    | { status: "succeeded"; output: Output }
    | { status: "running" | "paused" | "canceling" | "failed" | "canceled"; output: Json }
  );
/** A run without its attempts. */
export type RunSummary = Answers["GET /v1/runs"][number];
export type Attempt = Answers["GET /v1/runs/:id"]["attempts"][number];
/** What a dry run says would stop, run and be freed. */
export type Plan = Extract<Answers["POST /v1/runs/:id/retry"], { stops: unknown }>;
export type RunOrPlan<IsDry> = IsDry extends true ? Plan : Run;

export type FileReference = { name: string; bytes: number; sha256: string };
export type RunFile = FileReference & { task: string; item: number | null; attempt: string; path: string };

/** A `Date`, a date such as `2030-01-31`, a time with its zone, or a duration ago such as `2h`. */
export type Moment = Date | string;

/** A run must match all that is given. */
export interface RunFilter<Name = string> extends Pick<Requests["GET /v1/runs/count"], "status" | "trigger" | "text"> {
  flow?: Name;
  /** Has an older version than this. */
  beforeVersion?: number;
  /** Started at or after. */
  since?: Moment;
  /** Started before. */
  until?: Moment;
  endedSince?: Moment;
  endedUntil?: Moment;
  /** Only failed runs, which have been acknowledged or have not. */
  acknowledged?: boolean;
  /** Has each of these inputs, at any depth. Case is ignored. */
  input?: Record<string, string | number | bigint | boolean>;
  /** Has each of these labels, exactly. */
  label?: Record<string, string | number | bigint | boolean>;
}

export interface PageOptions {
  /** How many at most. Default: 100. */
  count?: number;
  /** The last id of the page before. */
  before?: string;
}

export interface MatchingOptions {
  /** Changes nothing, and says of each run whether it would be refused. */
  dryRun?: boolean;
  /** How many runs a second. Default: 20, and 1,000 for a migration. */
  rate?: number;
  /** Leaves the runs that have not had their turn, and resolves with those that have. */
  signal?: AbortSignal;
}

/** How many runs matched, and for each why it was not changed, or else null. */
export type ChangedRuns = Answers["POST /v1/runs/retry"];

/** Its `text` is a piece of the output, which need not be one whole line. */
export type LogEntry = Answers["GET /v1/runs/:id/logs"]["entries"][number];

export interface TestOptions extends Pick<OpenOptions, "limits" | "log"> {
  /** The clock's first reading. Default: 2030-01-01T00:00:00Z. */
  start?: Date | string;
  /** By name, the labels of the agents that an `each` may go through. */
  agents?: Record<string, Record<string, string>>;
}

/** An entry in a trigger's record. */
export type Firing = Answers["POST /v1/triggers/:flow/:trigger/fire"];

/** It is given the task's settings. What it returns is the output, and a throw fails the attempt. */
export type MockFunction<Input = JsonObject> = (input: Input, task: Task) => unknown;

export interface MockOptions {
  /** How long each attempt takes on the clock, as in `5m`, or in milliseconds. Default: no time. */
  takes?: string | number;
  /** By path, the texts of the files that it keeps. */
  files?: Record<string, string>;
}

/** A file or a folder, or several. */
export type Paths = string | URL | (string | URL)[];
export type FileOptions = Pick<OpenOptions, "limits" | "log">;

export interface CheckedFlow {
  file: string;
  name: string;
  /** The next times of each. */
  schedules: { trigger: string; zone: string; next: string[] }[];
  warnings: Problem[];
}

export interface TestReport {
  passed: number;
  failed: number;
  cases: { file: string; line: number; name: string; passed: boolean; differences: string[] }[];
  coverage: {
    file: string;
    edges: number;
    taken: number;
    neverTaken: { from: string; to: string; on: string; if: string | null; line: number }[];
  }[];
}

export interface RestoredBackup {
  /** Where the replaced store is kept. */
  kept?: string;
  /** Why it is not known which keys were revoked and which runs were erased since the backup. */
  unknown?: string;
  /** The keys that were revoked since, and stay so. */
  revoked: string[];
  /** How many runs were erased since, and are erased again. */
  erased: number;
  /** The runs that were going at the backup, and may have done more since. */
  going: { total: number; runs: string[] };
}
