import type { Call } from "../engine/events.ts";
import type { Graph } from "../engine/graph.ts";
import type { Launch } from "../engine/run.ts";
import type { JsonObject } from "../expressions/json.ts";

/** A front door to the engine: a format of definitions, and how runs of them start. */
export interface Dialect {
  readonly name: string;
  /** Compiles what the dialect stored with `definitions.add`. */
  compile(text: string): Promise<Graph>;
  /** Finds the flow that a task asks for, or throws a Refusal. `guarded` is whether the calling run is. */
  launch(call: Call, guarded: boolean): Promise<Launch>;
  /** Takes a notice from one of its runs. It may get the same one again, with the same id. */
  receive?(payload: JsonObject, id: string): Promise<void>;
}
