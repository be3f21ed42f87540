import { SECRET_PREFIX, secretName } from "../../access/secrets.ts";
import type { Evaluate, Kind, SecretSource, StepView } from "../../engine/kind.ts";
import { KindState } from "../../engine/kinds/kind-state.ts";
import { DEFAULT_NAMESPACE } from "../../engine/namespace.ts";
import type { Attempt } from "../../engine/run.ts";
import { type Clock, gather, type Lookup, type Reference } from "../../expressions/expression.ts";
import { type Json, type JsonObject, member } from "../../expressions/json.ts";
import type { Field } from "../read/field.ts";

// A task that names a secret has its settings worked out twice. The first time, as its attempt is made, puts on a tape
// what each expression gave, or for one with a secret what else it read. The second, at dispatch, plays the tape back
// with the secrets. So no secret is stored, no data is searched for references, and both times see the same run.

interface Tape {
  entries: Json[];
  /** Set while it is played back. */
  secrets?: SecretSource;
}

/** Its message is known to hold nothing of a secret. */
class Harmless extends Error {}

const RECORDED = new KindState<{ tape?: Json[] }>({});
const tapes = new WeakMap<StepView, Tape>();

function withTape(step: StepView, tape: Tape, work: () => void): void {
  tapes.set(step, tape);
  try {
    work();
  } finally {
    tapes.delete(step);
  }
}

export function sealedKind(kind: Kind): Kind {
  return {
    ...kind,
    prepare(step, attempt) {
      const entries: Json[] = [];
      withTape(step, { entries }, () => kind.prepare?.(step, attempt));
      RECORDED.set(step, attempt, { tape: entries });
    },
    reveal(step, attempt, secrets) {
      try {
        withTape(step, { entries: [...(RECORDED.of(attempt).tape ?? [])], secrets }, () =>
          kind.prepare?.(step, attempt),
        );
      } catch (error) {
        throw error instanceof Harmless
          ? error
          : new Error("With its secrets filled in, a setting has the wrong form.");
      }
      return step.attempt(attempt.seq)?.input ?? null;
    },
  };
}

/** What else the expressions with secrets read. The attempt's input has only their stand-ins. */
export function readBesideSecrets(attempt: Attempt): Json[] {
  return (RECORDED.of(attempt).tape ?? []).flatMap((entry) => member(entry, "globals") ?? []);
}

/** For an expression without a secret, in a task that may have one. */
export function taped(evaluate: Evaluate<Json>): Evaluate<Json> {
  return (step, token) => {
    const tape = tapes.get(step);
    if (tape?.secrets) return tape.entries.shift() ?? null;
    const value = evaluate(step, token);
    tape?.entries.push(value);
    return value;
  };
}

interface Deferred {
  field: Field;
  references: Reference[];
  lookup: Evaluate<Lookup>;
  /** What the stored input shows in its place. */
  standIn(lookup: Lookup): Json;
  evaluate(lookup: Lookup, clock: Clock, step: StepView): Json;
}

export function secretsIn(references: Reference[]): string[] {
  return references.flatMap(({ path: [root, name] }) => (root === "secrets" && name !== undefined ? name : []));
}

export function lookupIn(roots: JsonObject): Lookup {
  return (root, key) => (key === undefined ? member(roots, root) : member(member(roots, root), key));
}

/** For an expression with a secret. */
export function deferred({ field, references, lookup, standIn, evaluate }: Deferred): Evaluate<Json> {
  return (step, token) => {
    const { entries = [], secrets } = tapes.get(step) ?? {};
    if (!secrets) {
      const seen = lookup(step, token);
      entries.push({ globals: gather(references, seen), nowMs: step.nowMs, seed: step.seed() });
      return standIn(seen);
    }
    const { globals, ...clock } = entries.shift() as unknown as Clock & { globals: JsonObject };
    const values = Object.fromEntries(
      secretsIn(references).map((name) => [name, secretValue(name, field, secrets, step.head.namespace)]),
    );
    const roots = { ...globals, secrets: values };
    let value: Json;
    try {
      value = evaluate(lookupIn(roots), clock, step);
    } catch {
      throw new Harmless(
        field.error(`${field.text.trim()} failed. The cause is not shown, as it may quote a secret`).message,
      );
    }
    if (typeof value === "string") secrets.noteDerived(value);
    return value;
  };
}

function secretValue(name: string, field: Field, secrets: SecretSource, namespace: string): string {
  const [command, variable] = [`baton secrets set ${name}`, SECRET_PREFIX + secretName(name)];
  const fix =
    namespace === DEFAULT_NAMESPACE ? `"${command}", or as ${variable}` : `"${command} --namespace ${namespace}"`;
  let problem = `There is no secret "${name}". Set it with ${fix}`;
  try {
    const value = secrets.get(name);
    if (value !== undefined) return value;
  } catch (error) {
    problem = (error as Error).message;
  }
  throw new Harmless(field.error(problem).message);
}
