import { LRUCache } from "lru-cache";
import type { Call, Publication } from "../engine/events.ts";
import type { Graph } from "../engine/graph.ts";
import type { Launch } from "../engine/run.ts";
import type { JsonObject } from "../expressions/json.ts";
import { fullName } from "../store/full-names.ts";
import type { Reader } from "../store/reader.ts";
import type { Store } from "../store/store.ts";
import type { Transaction } from "../store/transaction.ts";
import type { Guard } from "../tasks/guard.ts";
import { BUDGETS } from "./budgets.ts";
import { type Clock, systemClock } from "./clock.ts";
import { CompiledCache } from "./compiled-cache.ts";
import { digestOf } from "./digest.ts";
import { Refusal } from "./refusal.ts";

/** For a graph that does not say what it takes. */
const BYTES_PER_CHARACTER = 10;
const LONGEST_HOLD_MS = 3_600_000;

/** A notice's masks go to each run that it reaches, and its lineage to each that it starts. */
export type Inherited = Pick<Launch, "masks" | "lineage">;

/** The id is the same in every try. */
export type Delivery = { id: string; guard: Guard | undefined; signal: AbortSignal };

export type Named = Pick<Launch, "namespace" | "dialect" | "definition">;

/** A graph reads its namespace's catalog, so the same text has one in each. */
function graphKey({ namespace, definition }: Named): string {
  return fullName(namespace, definition);
}

/** The part of a dialect that running its definitions takes. */
export interface Compiler {
  readonly name: string;
  /** Compiles what the dialect stored with `definitions.add`. */
  compile(text: string): Promise<Graph>;
  /** Whether `compile` has no other thread to wait for. Default: yes. */
  isQuickToCompile?(text: string): boolean;
  /** Finds the flow that a task asks for, or throws a Refusal. */
  launch(call: Call): Promise<Launch>;
  /** Takes a notice from one of its runs. It may get the same one again. */
  receive?(payload: JsonObject, inherited: Inherited): Promise<void>;
  /** Resolves once the receiver has it. After a rejection, whose text is logged, it is given the same one again, unless that is `Undeliverable`. */
  publish?(publication: Publication, delivery: Delivery): Promise<void>;
  close?(): Promise<void>;
}

/** The receiver will never take this publication. */
export class Undeliverable extends Error {}

/**
 * The texts that runs are started from. They are named by their content and never change, so any copy is current.
 * Retention deletes none until long after its hold has ended, so a server that knows of a hold need not look for the row.
 */
export class Definitions<Dialect extends Compiler = Compiler> {
  private readonly dialects = new Map<string, Dialect>();
  /** Of every namespace. */
  private readonly registered = new Set<Dialect>();
  private readonly writes = new Map<string, Promise<void>>();
  private readonly heldUntil = new LRUCache<string, number>({ max: 10_000 });
  private readonly holdMs: number;
  private readonly graphs = new CompiledCache<Graph>(BUDGETS.graphs);

  constructor(
    private readonly store: Store,
    private readonly clock: Clock = systemClock,
    retentionMs = LONGEST_HOLD_MS,
    /** Gives the view that a namespace has registered its dialects with. */
    readonly of: (namespace?: string) => Definitions<Dialect> = () => this,
  ) {
    this.holdMs = Math.min(retentionMs, LONGEST_HOLD_MS);
  }

  /** The same texts and graphs, for a namespace that has yet to register its dialects. */
  view(): Definitions<Dialect> {
    return Object.assign(Object.create(this), { dialects: new Map() });
  }

  register(dialect: Dialect): void {
    this.dialects.set(dialect.name, dialect);
    this.registered.add(dialect);
  }

  async close(): Promise<void> {
    for (const dialect of this.registered) await dialect.close?.();
  }

  has(dialect: string): boolean {
    return this.dialects.has(dialect);
  }

  dialect(name: string): Dialect {
    const dialect = this.dialects.get(name);
    if (!dialect) throw new Error(`This server cannot run definitions of the kind "${name}"`);
    return dialect;
  }

  /** In order of registration. */
  allDialects(): Dialect[] {
    return [...this.dialects.values()];
  }

  /** Returns the text's id once it is on disk. */
  async add(text: string): Promise<string> {
    const id = digestOf(text);
    if (this.isHeld(id)) return id;
    // Starts that come together share the write, instead of each taking a connection to wait for the same row.
    const write =
      this.writes.get(id) ??
      this.store
        .transaction((transaction) => this.write(transaction, id, text))
        .then((untilMs) => void this.heldUntil.set(id, untilMs))
        .finally(() => this.writes.delete(id));
    this.writes.set(id, write);
    await write;
    return id;
  }

  private async write(transaction: Transaction, id: string, text: string): Promise<number> {
    await transaction.addDefinition(id, text);
    const untilMs = this.clock.now() + this.holdMs;
    await transaction.holdDefinition(id, untilMs);
    return untilMs;
  }

  isHeld(id: string): boolean {
    return (this.heldUntil.get(id) ?? 0) > this.clock.now();
  }

  /** For a transaction that comes to name a definition, once. If it has been deleted, only its text brings it back. */
  async hold(transaction: Transaction, id: string, text?: string): Promise<void> {
    if (this.isHeld(id)) return;
    // Only what has been committed is remembered, so the next transaction learns of this one's hold.
    this.heldUntil.set(id, (await transaction.definitionHold(id)) ?? 0);
    if (this.isHeld(id)) return;
    await transaction.holdDefinition(id, this.clock.now() + this.holdMs);
    if ((await transaction.definitionHold(id)) !== undefined) return;
    if (text === undefined) throw new Refusal("conflict", "Retention deleted this definition meanwhile. Try again.");
    await this.write(transaction, id, text);
  }

  async text(id: string, reader: Reader = this.store): Promise<string> {
    const text = await reader.readDefinition(id);
    if (text === undefined) throw new Error(`The store has no definition ${id}`);
    return text;
  }

  cachedGraph(of: Named): Graph | undefined {
    return this.graphs.get(graphKey(of));
  }

  async graph(of: Named): Promise<Graph> {
    const known = this.graphs.get(graphKey(of)) ?? this.graphs.pending(graphKey(of));
    return known ?? this.compile(of, await this.text(of.definition));
  }

  /** For a transaction, which must not wait long. It reads the text itself, since it may have the only connection. */
  async quickGraph(of: Named, reader: Reader): Promise<Graph | undefined> {
    const text = await this.text(of.definition, reader);
    return this.of(of.namespace).dialect(of.dialect).isQuickToCompile?.(text) === false
      ? undefined
      : this.compile(of, text);
  }

  private compile(of: Named, text: string): Promise<Graph> {
    const bytesOf = ({ bytes }: Graph): number => bytes ?? text.length * BYTES_PER_CHARACTER;
    return this.graphs.make(graphKey(of), () => this.of(of.namespace).dialect(of.dialect).compile(text), bytesOf);
  }
}
