// Parses Jayway JsonPath, the language inside `${...}`.
import { isOperator } from "./compare.ts";
import { isFunction } from "./functions.ts";
import { compilePattern } from "./pattern.ts";
import { Scanner } from "./scanner.ts";
import { givesMany, type Operand, type Path, type Step, type Test } from "./syntax.ts";

// A name holds almost anything. What ends it depends on where the path stands.
const NAME = /[^.[( ]+/y;
const NAME_IN_FILTER = /[^.[()\s<>=~!&|]+/y;
const NAME_IN_CALL = /[^.[()\s,]+/y;

/** Gives undefined for a malformed path, and throws a RangeError for one that Baton cannot follow. `$.` is optional. */
export function parsePath(text: string): Path | undefined {
  const trimmed = text.trim();
  if (trimmed.endsWith(".")) return undefined;
  try {
    return new Parser(/^[$@]/.test(trimmed) ? trimmed : `$.${text.trimEnd()}`).wholePath();
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

class Parser extends Scanner {
  private hasPattern = false;

  wholePath(): Path {
    this.expect(/[$@](?=[.[]|$)/y);
    const steps: Step[] = [];
    // Jayway overlooks one last character after a step, so `list[0]]` works there.
    while (this.remaining > (steps.length > 0 ? 1 : 0)) steps.push(...this.segment(NAME));
    return this.pathOf(false, steps);
  }

  private innerPath(name: RegExp): Path {
    const isRelative = this.expect(/[$@]/y) === "@";
    const steps: Step[] = [];
    while (this.sees(/[.[]/y)) steps.push(...this.segment(name));
    return this.pathOf(isRelative && name === NAME_IN_FILTER, steps);
  }

  private pathOf(isRelative: boolean, steps: Step[]): Path {
    const last = steps.at(-1);
    // Only after a leading scan does a function take all the matches together: `$..price.sum()`.
    if (steps[0]?.kind === "scan" && last?.kind === "call" && steps.at(-2)?.kind !== "call") {
      // What `length()` counts there is the items inside the matches.
      const inside: Step[] = ["length", "size"].includes(last.name) ? [{ kind: "wildcard" }] : [];
      return this.pathOf(false, [{ ...last, operands: [this.pathOf(isRelative, [...steps.slice(0, -1), ...inside])] }]);
    }
    const isList = steps.some((step) => givesMany(step, step === last));
    return { kind: "path", isRelative, steps, isList, hasPattern: this.hasPattern };
  }

  private segment(name: RegExp): Step[] {
    return this.take(/\.\.?/y) === ".." ? [{ kind: "scan" }, this.step(name)] : [this.step(name)];
  }

  private step(namePattern: RegExp): Step {
    if (this.take(/\*/y)) return { kind: "wildcard" };
    if (this.take(/\[\s*/y)) {
      const step = this.bracketed();
      this.expect(/\s*\]/y);
      return step;
    }
    const name = this.take(namePattern);
    if (this.take(/\(/y)) return { kind: "call", name: name ?? "", operands: this.callOperands(name ?? "") };
    return { kind: "names", names: [name ?? this.fail()] };
  }

  private bracketed(): Step {
    if (this.take(/\*/y)) return { kind: "wildcard" };
    if (this.sees(/['"]/y)) return { kind: "names", names: this.separated(/\s*,\s*/y, () => this.string()) };
    if (this.take(/\?\s*(?=\()/y)) return { kind: "filter", test: this.term() };
    // A slice's third number is allowed and ignored.
    const slice = this.take(/(?:-?\d+:(?:-?\d+)?|:-?\d+)(?::[-\d:]*)?/y);
    if (!slice) return { kind: "indexes", indexes: this.separated(/\s*,\s*/y, () => Number(this.expect(/-?\d+/y))) };
    const [from, to] = slice.split(":", 2).map((bound) => (bound ? Number(bound) : undefined));
    return { kind: "slice", from, to };
  }

  private callOperands(name: string): Operand[] {
    if (isFunction(name)) return this.listUntil(/\s*\)/y, () => this.operand(NAME_IN_CALL));
    // Calling what does not exist, such as `.trim()`, is well formed and gives null.
    for (let open = 1; open > 0; ) open += this.expect(/[^()]*[()]/y).endsWith("(") ? 1 : -1;
    return [];
  }

  private operand(name: RegExp): Operand {
    return this.sees(/[$@]/y) ? this.innerPath(name) : { kind: "literal", value: this.literal() };
  }

  private alternatives(): Test {
    const conjunction = (): Test => ({ kind: "all", tests: this.separated(/\s*&&/y, () => this.term()) });
    return { kind: "any", tests: this.separated(/\s*\|\|/y, conjunction) };
  }

  private term(): Test {
    return this.nested(() => {
      this.take(/\s*/y);
      if (this.take(/!(?!\s*[$@])/y)) return { kind: "not", test: this.term() };
      if (!this.take(/\(/y)) return this.relation();
      const test = this.alternatives();
      this.expect(/\s*\)/y);
      return test;
    });
  }

  private relation(): Test {
    // Directly before a path, `!` negates its existence and nothing else: a comparison ignores it.
    const isNegated = this.take(/!\s*/y) !== undefined;
    const left = this.side();
    const operator = this.take(/\s*(?:[<>=~!]+|[a-z]+\b)\s*/iy)
      ?.trim()
      .toLowerCase();
    if (operator === undefined) {
      if (left instanceof RegExp || left.kind !== "path") return this.fail();
      return isNegated ? { kind: "not", test: { kind: "exists", path: left } } : { kind: "exists", path: left };
    }
    const right = this.side();
    if (!(left instanceof RegExp || right instanceof RegExp)) {
      return isOperator(operator) ? { kind: "compare", left, operator, right } : this.fail();
    }
    const [operand, pattern] = left instanceof RegExp ? [right, left] : [left, right];
    if (operand instanceof RegExp || !(pattern instanceof RegExp) || operator !== "=~") return this.fail();
    return { kind: "match", operand, pattern };
  }

  private side(): Operand | RegExp {
    const pattern = this.take(/\/[^/\\]*(?:\\.[^/\\]*)*\/[dixmsuU]*/sy);
    if (!pattern) return this.operand(NAME_IN_FILTER);
    this.hasPattern = true;
    return compilePattern(pattern);
  }
}
