import type { JsonObject } from "../../expressions/json.ts";
import type { StepContext } from "../kind.ts";
import type { Attempt } from "../run.ts";

/** What one kind keeps with its attempts. Kinds that wrap each other share an attempt, each under keys of its own. */
export class KindState<State extends object> {
  constructor(private readonly initial: State) {}

  of({ state }: Attempt): Readonly<State> {
    return (state as State | undefined) ?? this.initial;
  }

  set(step: StepContext, attempt: Attempt, changes: Partial<State>): void {
    step.update(attempt, { state: { ...this.of(step.attempt(attempt.seq) ?? attempt), ...changes } as JsonObject });
  }
}
