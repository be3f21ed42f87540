import { LRUCache } from "lru-cache";
import type { Call } from "../engine/events.ts";
import type { Graph } from "../engine/graph.ts";
import type { Launch } from "../engine/run.ts";
import type { JsonObject } from "../expressions/json.ts";
import type { Reader } from "../store/reader.ts";
import type { Store } from "../store/store.ts";
import { BUDGETS } from "./budgets.ts";
import { CompiledCache } from "./compiled-cache.ts";
import { digestOf } from "./digest.ts";

/** For a graph that does not say what it takes. */
const BYTES_PER_CHARACTER = 10;

/** A notice's masks go to each run that it reaches, and its lineage to each that it starts. */
export type Inherited = Pick<Launch, "masks" | "lineage">;

type Named = { dialect: string; definition: string };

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
  close?(): Promise<void>;
}

/** The texts that runs are started from. They are named by their content and never change, so any copy is current. */
export class Definitions<Dialect extends Compiler = Compiler> {
  private readonly dialects = new Map<string, Dialect>();
  private readonly stored = new LRUCache<string, Promise<void>>({ max: 10_000 });
  private readonly graphs = new CompiledCache<Graph>(BUDGETS.graphs);

  constructor(private readonly store: Store) {}

  register(dialect: Dialect): void {
    this.dialects.set(dialect.name, dialect);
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
    // Starts that come together share the write, instead of each taking a connection to wait for the same row.
    const write = this.stored.get(id) ?? this.store.transaction((transaction) => transaction.addDefinition(id, text));
    this.stored.set(id, write);
    await write.catch((error: unknown) => {
      this.stored.delete(id);
      throw error;
    });
    return id;
  }

  async text(id: string, reader: Reader = this.store): Promise<string> {
    const text = await reader.readDefinition(id);
    if (text === undefined) throw new Error(`The store has no definition ${id}`);
    return text;
  }

  cachedGraph(id: string): Graph | undefined {
    return this.graphs.get(id);
  }

  async graph(of: Named): Promise<Graph> {
    const known = this.graphs.get(of.definition) ?? this.graphs.pending(of.definition);
    return known ?? this.compile(of, await this.text(of.definition));
  }

  /** For a transaction, which must not wait long. It reads the text itself, since it may have the only connection. */
  async quickGraph(of: Named, reader: Reader): Promise<Graph | undefined> {
    const text = await this.text(of.definition, reader);
    return this.dialect(of.dialect).isQuickToCompile?.(text) === false ? undefined : this.compile(of, text);
  }

  private compile(of: Named, text: string): Promise<Graph> {
    const bytesOf = ({ bytes }: Graph): number => bytes ?? text.length * BYTES_PER_CHARACTER;
    return this.graphs.make(of.definition, () => this.dialect(of.dialect).compile(text), bytesOf);
  }
}
