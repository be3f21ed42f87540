import type { Graph } from "../engine/graph.ts";
import type { Matching } from "../engine/migration/matching.ts";
import type { Attempt, Launch, Resolution, RunHead } from "../engine/run.ts";
import type { Json, JsonObject } from "../expressions/json.ts";
import type { Change, Decide } from "../runtime/change.ts";
import type { Compiler } from "../runtime/definitions.ts";
import type { RunSnapshot } from "../runtime/snapshot.ts";
import type { HeldFiles } from "../store/kept-events.ts";
import type { TriggerRow } from "../store/triggers.ts";
import type { Diagram } from "./diagram.ts";

/** From the failure, unless a task is named or only failed items are asked for. */
export interface Retry {
  from?: string;
  failedItems?: boolean;
  /** The index of the one failed item to run. */
  item?: number;
  /** By its number, the attempt whose item is to run, or where there are no items the one to run again from. */
  attempt?: number;
  /** Says that what ran because of the failure undid nothing. */
  keep?: boolean;
  /** Only tries again the undos that failed or were skipped. */
  undo?: boolean;
}

/** What a retry from the failure would build on. Each `from` is the top-level task that would do that work again. */
export interface RetryRisk {
  /** Set if what ran because of the failure may have undone it. */
  undone?: { reason: string; from: string };
  /** The called runs that the retry would go on inside. `version` is the one that the call names. */
  calls: { run: string; from: string; version?: number; isInline?: boolean }[];
}

/** A version that runs can be migrated to. */
export interface Target extends Pick<RunHead, "definition" | "flowVersion"> {
  graph: Graph;
  /** Throws a Misfit or a Refusal if the run cannot be given what the version needs. */
  carry?(live: RunSnapshot, matching: Matching): Carried;
}

export interface Carried {
  head: Partial<Pick<RunHead, "input" | "settings" | "extra">>;
  /** The first variables to work out from the new text. */
  vars: string[];
  /** What the version says that every run has, and this one cannot be given. */
  lacked: string[];
}

export interface StartByName {
  flow: string;
  trigger?: string;
  input?: JsonObject;
  /** Inputs as they were typed. */
  textInput?: Record<string, string>;
  once?: string;
  confirmed?: boolean;
  /** A refusal names no flow beyond its patterns. */
  asker?: { flows?: readonly string[] };
}

export type InputChanges = Pick<StartByName, "input" | "textInput" | "confirmed">;

/** What checking an unsaved text found. Lines and columns count from 1. */
export interface Review {
  /** What it would be saved as. Unset while mistakes hide that. */
  name?: string;
  /** Set where the text itself names its version. */
  version?: number;
  problems: { severity: "error" | "warning"; code: string; message: string; line: number; column: number }[];
  /** Set where an editor cannot draw the text by itself. */
  diagram?: Diagram;
}

/** The time or event that a trigger fires for. */
export interface Occasion extends Pick<Launch, "once"> {
  dueAt?: number;
  facts: JsonObject;
  ancestry?: Ancestry;
  /** Its run may read them. */
  files?: HeldFiles;
  /** Completes "It was started", where the trigger alone does not say how. */
  cause?: string;
}

/** What the runs whose ends make an event pass on to the run that it starts. */
export interface Ancestry extends Pick<Launch, "masks" | "lineage"> {
  runs: string[];
  endedAt: number;
  depth: number;
  /** The triggers through which one run has led to the next. */
  chain: string[];
  /** The `trigger.date` of the first of those runs. */
  date: string;
}

/** What an event does, where its dialect decides that for each one. `decide` may throw a Refusal. */
export type Reaction = { launch: Launch } | { run: string; decide: Decide } | { skip: string };

/** A front door to the engine: a format of definitions, and how runs of them start. */
export interface Dialect extends Compiler {
  readonly repository?: Repository;
  /** Draws the same text. */
  draw?(text: string): Diagram | Promise<Diagram>;
  /** The id of the node where an attempt of one of its runs shows in that diagram. */
  nodeIdOf?(live: Pick<RunSnapshot, "graph" | "run">, attempt: Attempt): string | undefined;
  /** For an attempt that chose among cases, the `when` of its edge in that diagram. */
  caseOf?(attempt: Attempt): string | undefined;
  /** An attempt's input and output as its users know them, where that is not how they are stored. */
  payloadsOf?(live: Pick<RunSnapshot, "graph" | "run">, attempt: Attempt): Pick<Attempt, "input" | "output">;
  /** Why a task does not take this output, if its definition says what outputs must be like. */
  outputProblem?(live: Pick<RunSnapshot, "graph" | "run">, attempt: Attempt, output: Json): string | undefined;
  /** Checks a definition as its author writes it, and stores nothing. */
  review?(source: string): Promise<Review>;
  /** What a person asks for by the name of a definition, once the catalog is refreshed. Throws a Refusal. */
  launchByName(request: StartByName): Promise<Launch>;
  /** The same for a new run with the trigger, time and inputs of this one. */
  launchAgain(head: RunHead, changes: InputChanges): Promise<Launch>;
  /** What one of its triggers starts. Throws a Refusal if that is nothing. */
  fire?(trigger: TriggerRow, occasion: Occasion): Promise<Launch>;
  /** For a trigger whose events do not all start a run. Throws a Refusal. */
  react?(trigger: TriggerRow, occasion: Occasion): Promise<Reaction>;
  /** Works out one of a trigger's expressions for an event, if it has that one. Throws a Refusal. */
  evaluate?(trigger: TriggerRow, expression: string, facts: JsonObject): Promise<string | boolean | undefined>;
  /** What gives a run one of its trigger's events as a signal. */
  signal?(trigger: TriggerRow, name: string, occasion: Occasion): Change;
  /** That version of a definition, or its latest. Throws a Refusal if there is none. */
  target?(name: string, version?: number): Promise<Target>;
  /** The command that retries one of its ended runs. Throws a Refusal if there is nothing to retry. */
  retry?(live: RunSnapshot, retry: Retry): JsonObject;
  retryRisk?(live: RunSnapshot, retry: Retry): RetryRisk;
  /** The command that counts a failed item of an ended run as done. */
  excuse?(failed: Attempt, resolved: Resolution, output: JsonObject): JsonObject;
}

interface StoredVersion {
  source: string;
  text: string;
  savedAt?: number;
  files?: { name: string; sha256: string; mode: number }[];
}

interface Version {
  version: number;
  description: string | null;
}

/** The definitions that a dialect has registered, as the catalog stands. */
export interface Repository {
  names(): string[];
  /** Oldest first. Empty for a name that it lacks. */
  versions(name: string): Version[];
  /** `source` is for people to read, and `text` for the dialect to draw. */
  read(name: string, version: number): Promise<StoredVersion | undefined>;
  /** The triggers that start a definition by themselves. */
  triggersOf(name: string): Promise<TriggerRow[]>;
  /** The name of the definition that one of its triggers starts. */
  startedBy(trigger: TriggerRow): string;
}
