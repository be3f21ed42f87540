import type { RunEvent, Step } from "../engine/events.ts";
import type { Graph } from "../engine/graph.ts";
import type { StepView } from "../engine/kind.ts";
import type { HeldSince } from "../engine/run.ts";
import type { Run } from "../engine/state.ts";
import { dryStep, step } from "../engine/step.ts";
import { Unopened } from "./sealing/masks.ts";

export interface LoadedRun {
  run: Run;
  graph: Graph;
  /** 0 for a run that is not stored yet. */
  version: number;
  logCount: number;
  /** Someone has asked about it, and will likely ask again once it has ended. */
  wasRead?: boolean;
}

/** A run at one moment, to be read only. Later commits reuse `run`, so keep its head or attempts, and never itself. */
export class RunSnapshot {
  readonly run: Run;

  constructor(
    readonly loaded: LoadedRun,
    readonly nowMs: number,
    protected readonly heldSince?: HeldSince,
  ) {
    this.run = loaded.run;
  }

  get graph(): Graph {
    return this.loaded.graph;
  }

  /** The same moment, with another version's graph. */
  under(graph: Graph, run = this.run): RunSnapshot {
    return new RunSnapshot({ ...this.loaded, run, graph }, this.nowMs, this.heldSince);
  }

  /** For asking the engine about the run. Nothing that is done to it is kept. */
  turn(): StepView {
    return dryStep(this.graph, this.run, this.nowMs);
  }

  /** What an event would change. */
  preview(event: RunEvent, nowMs = this.nowMs): Step {
    const { unopened, status } = this.run.head;
    // These would take its masked values for true ones.
    if (unopened && (event.type === "control" || (event.type === "await" && status !== "canceled")))
      throw new Unopened();
    return step(this.graph, this.run, event, nowMs, this.heldSince);
  }
}
