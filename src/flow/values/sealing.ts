import { SECRET_PREFIX, secretName } from "../../access/secrets.ts";
import type { Evaluate, Kind, SecretSource } from "../../engine/graph.ts";
import type { Turn } from "../../engine/turn.ts";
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

const tapes = new WeakMap<Turn, Tape>();

function withTape(turn: Turn, tape: Tape, work: () => void): void {
  tapes.set(turn, tape);
  try {
    work();
  } finally {
    tapes.delete(turn);
  }
}

export function sealedKind(kind: Kind): Kind {
  return {
    ...kind,
    prepare(turn, attempt) {
      const entries: Json[] = [];
      withTape(turn, { entries }, () => kind.prepare?.(turn, attempt));
      attempt.sealed = entries;
    },
    reveal(turn, attempt, secrets) {
      const copy = { ...attempt };
      try {
        withTape(turn, { entries: [...(attempt.sealed ?? [])], secrets }, () => kind.prepare?.(turn, copy));
      } catch (error) {
        throw error instanceof Harmless
          ? error
          : new Error("With its secrets filled in, a setting has the wrong form.");
      }
      return copy.input;
    },
  };
}

/** For an expression without a secret, in a task that may have one. */
export function taped(evaluate: Evaluate<Json>): Evaluate<Json> {
  return (turn, token) => {
    const tape = tapes.get(turn);
    if (tape?.secrets) return tape.entries.shift() ?? null;
    const value = evaluate(turn, token);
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
  evaluate(lookup: Lookup, clock: Clock, turn: Turn): Json;
}

export function secretsIn(references: Reference[]): string[] {
  return references.flatMap(({ path: [root, name] }) => (root === "secrets" && name !== undefined ? name : []));
}

/** For an expression with a secret. */
export function deferred({ field, references, lookup, standIn, evaluate }: Deferred): Evaluate<Json> {
  return (turn, token) => {
    const { entries = [], secrets } = tapes.get(turn) ?? {};
    if (!secrets) {
      const seen = lookup(turn, token);
      entries.push({ globals: gather(references, seen), nowMs: turn.nowMs, seed: turn.seed() });
      return standIn(seen);
    }
    const { globals, ...clock } = entries.shift() as unknown as Clock & { globals: JsonObject };
    const values = Object.fromEntries(secretsIn(references).map((name) => [name, secretValue(name, field, secrets)]));
    const roots = { ...globals, secrets: values };
    let value: Json;
    try {
      value = evaluate(
        (root, key) => (key === undefined ? member(roots, root) : member(member(roots, root), key)),
        clock,
        turn,
      );
    } catch {
      throw new Harmless(
        field.error(`${field.text.trim()} failed. The cause is not shown, as it may quote a secret`).message,
      );
    }
    if (typeof value === "string") secrets.noteDerived(value);
    return value;
  };
}

function secretValue(name: string, field: Field, secrets: SecretSource): string {
  let problem = `There is no secret "${name}". Set it with "baton secrets set ${name}", or as ${SECRET_PREFIX}${secretName(name)}`;
  try {
    const value = secrets.get(name);
    if (value !== undefined) return value;
  } catch (error) {
    problem = (error as Error).message;
  }
  throw new Harmless(field.error(problem).message);
}
