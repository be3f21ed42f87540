import type { Outcome } from "../engine/run.ts";
import type { Json } from "../expressions/json.ts";
import type { Guard } from "./guard.ts";
import type { RunFiles } from "./run-files.ts";
import type { RunFolders } from "./run-folders.ts";

export type LogStream = "stdout" | "stderr";

export interface ExecutorContext {
  runId: string;
  attemptId: string;
  files: RunFiles;
  /** Fires, after the abort signal, when the grace that a task gets to stop is to be skipped. */
  force: AbortSignal;
  /** Resolves when there is room for more, so a fast writer is slowed instead of filling memory. */
  log(stream: LogStream, text: string): Promise<void>;
  /** Hides secrets in what it prints elsewhere than to `log`. Its outcome must have the true values. */
  mask: { stream(): (piece: string | undefined) => string };
  /** Resolves once an output of this size may be read into the heap. Call it when all of that has come. It frees any earlier one. */
  reserve(bytes: number): Promise<void>;
  /** For a repeatable attempt that cannot begin soon: aborts it, and puts it back on its queue. */
  giveBack?(): void;
  /** On a server: gives a guard if the run's namespace is not allowed the server's host, as its setting is now. */
  guard?(): Promise<Guard | undefined>;
  /** On a server: a secret of the run's namespace, as it is now. Nothing masks it, so it must stay out of the outcome. */
  secret?(name: string): Promise<string | undefined>;
  /** Stores what `recover` needs after a crash, and resolves once that is on disk. */
  keep(handle: Json): Promise<void>;
}

/** Does one kind of task that touches the world. */
export interface Executor {
  /** How many attempts one server runs at once. The rest stay queued. It may change. */
  readonly slots: number;
  /** The most of them that one flow may hold. */
  readonly slotsEach?: number;
  /** How many may be on their way to `keep`. Where that takes time, the rest must wait where flows take turns. */
  readonly startsAtOnce?: number;
  /** After a crash the attempt simply runs again. Otherwise it fails as lost, and its retry policy decides. */
  readonly repeatable: boolean;
  /** It touches nothing outside the process, so a test need not mock it. */
  readonly onlyComputes?: true;
  /** What its attempts leave on this host, to be deleted with their runs. */
  readonly folders?: RunFolders;
  /**
   * Resolves only once the work has really stopped, also after an abort. It says `canceled` if the abort cut the work
   * short, and otherwise how that ended. A rejection fails the attempt.
   */
  run(input: Json, signal: AbortSignal, context: ExecutorContext): Promise<Outcome>;
  /** Ends what a crashed server left behind. */
  recover?(handle: Json): Promise<void>;
  close?(): Promise<void>;
}
