// Finds what a parsed path points at.
import { isObject, type Json, type JsonObject, member } from "../../expressions/json.ts";
import { compare, matchesPattern } from "./compare.ts";
import { callFunction } from "./functions.ts";
import { NoValue, type Resolution } from "./resolution.ts";
import { givesMany, type Operand, type Path, type Step, type Test } from "./syntax.ts";

/** Gives a path's value: null or an empty list where it finds nothing. Past a limit it throws a RangeError. */
export function compilePath(path: Path): (resolution: Resolution) => Json {
  const keys = path.steps.map(onlyKey);
  const [root, key, ...rest] = keys;
  if (typeof root === "string" && typeof key === "string" && !keys.includes(undefined)) {
    const inner = typeof rest[0] === "string" ? rest[0] : undefined;
    return ({ roots }) => rest.reduce(child, roots.get(root, key, inner)) ?? null;
  }
  return (resolution) => {
    const read = (): Json => new Selection(resolution).read(path, null);
    try {
      return path.hasPattern ? resolution.timed(read) : read();
    } catch (error) {
      if (error instanceof NoValue) return null;
      throw error;
    }
  };
}

function onlyKey(step: Step | undefined): string | number | undefined {
  const keys = step?.kind === "names" ? step.names : step?.kind === "indexes" ? step.indexes : [];
  return keys.length === 1 ? keys[0] : undefined;
}

function child(value: Json | undefined, key: string | number | undefined): Json | undefined {
  if (typeof key === "string") return member(value, key);
  return Array.isArray(value) && key !== undefined ? value.at(key) : undefined;
}

function children(value: Json): Json[] {
  if (Array.isArray(value)) return value;
  return isObject(value) ? Object.values(value) : [];
}

function objectOf(names: string[], get: (name: string) => Json | undefined): JsonObject {
  return Object.fromEntries(
    names.flatMap((name) => {
      const value = get(name);
      return value === undefined ? [] : [[name, value]];
    }),
  );
}

/** As much of the whole document as the path can see. */
function documentFor({ steps: [first, second] }: Path, resolution: Resolution): Json {
  const { roots } = resolution;
  if (roots.whole !== undefined) return roots.whole;
  if (first?.kind === "call" && first.operands.length > 0) return {};
  if (first?.kind !== "names") {
    resolution.document ??= objectOf(roots.names(), (root) => roots.get(root));
    return resolution.document;
  }
  const key = onlyKey(second);
  return objectOf(first.names, (root) =>
    typeof key === "string" ? objectOf([key], () => roots.get(root, key)) : roots.get(root),
  );
}

/** With both bounds, Jayway counts from one to the other as written: `[1:-1]` is empty and `[-1:1]` wraps around. */
function slice(list: Json[], from: number | undefined, to: number | undefined): Json[] {
  if (from === undefined || to === undefined || from < 0 === to < 0) return list.slice(from, to);
  return from < 0 ? [...list.slice(from), ...list.slice(0, to)] : [];
}

/** `hasGap`: something that the path names was not there, though other branches may have matched. */
type Found = { matches: Json[]; hasGap: boolean };

class Selection {
  /** A `$` path in a filter is the same for every item. */
  private readonly known = new Map<Path, Found | NoValue>();

  constructor(private readonly resolution: Resolution) {}

  read(operand: Operand, item: Json): Json {
    if (operand.kind === "literal") return operand.value;
    const { matches } = this.find(operand, item);
    return operand.isList ? matches : (matches[0] ?? null);
  }

  private find(path: Path, item: Json): Found {
    if (path.isRelative) return this.follow(path.steps, item);
    if (!this.known.has(path)) {
      try {
        this.known.set(path, this.follow(path.steps, documentFor(path, this.resolution)));
      } catch (error) {
        if (!(error instanceof NoValue)) throw error;
        this.known.set(path, error);
      }
    }
    const found = this.known.get(path);
    if (found && "matches" in found) return found;
    throw found;
  }

  private follow(steps: Step[], start: Json): Found {
    const found: Found = { matches: [start], hasGap: false };
    let isSingle = true;
    for (const [index, step] of steps.entries()) {
      const isLast = index === steps.length - 1;
      const values =
        steps[index - 1]?.kind === "scan"
          ? found.matches.filter((value) => this.suitsScan(step, value, isLast))
          : found.matches;
      found.matches = [];
      this.resolution.spend(1);
      for (const value of values) {
        if (isSingle && step.kind === "filter" && !Array.isArray(value) && !isObject(value)) throw new NoValue();
        found.hasGap ||= isGap(step, value, isSingle);
        const matches = this.apply(step, value, isLast);
        this.resolution.spend(1 + matches.length);
        for (const match of matches) found.matches.push(match);
      }
      isSingle &&= !givesMany(step, isLast);
    }
    return found;
  }

  private apply(step: Step, value: Json, isLast: boolean): Json[] {
    switch (step.kind) {
      case "names":
      case "indexes": {
        const keys = step.kind === "names" ? step.names : step.indexes;
        this.resolution.spend(keys.length - 1);
        if (step.kind === "names" && keys.length > 1 && isLast) {
          return isObject(value) ? [objectOf(step.names, (name) => member(value, name))] : [];
        }
        return keys.map((key) => child(value, key)).filter((match) => match !== undefined);
      }
      case "slice":
        return Array.isArray(value) ? slice(value, step.from, step.to) : [];
      case "wildcard":
        return children(value);
      case "scan":
        return this.containersIn(value, []);
      case "filter":
        return (isObject(value) ? [value] : children(value)).filter((item) => this.accepts(step.test, item));
      case "call": {
        const operands = step.operands.map((operand) => this.read(operand, value));
        return callFunction(step.name, value, operands, this.resolution);
      }
    }
  }

  private containersIn(value: Json, containers: Json[]): Json[] {
    this.resolution.spend(1);
    if (Array.isArray(value) || isObject(value)) containers.push(value);
    for (const item of children(value)) this.containersIn(item, containers);
    return containers;
  }

  /** Whether the step after `..` is applied to a container that the scan found. */
  private suitsScan(step: Step, container: Json, isLast: boolean): boolean {
    if (step.kind === "filter") return (isLast || isObject(container)) && this.accepts(step.test, container);
    if (step.kind !== "names" || givesMany(step, isLast)) return step.kind !== "call";
    this.resolution.spend(step.names.length - 1);
    return step.names.every((name) => member(container, name) !== undefined);
  }

  private accepts(test: Test, item: Json): boolean {
    try {
      return this.holds(test, item);
    } catch (error) {
      if (!(error instanceof NoValue)) throw error;
      return false;
    }
  }

  private holds(test: Test, item: Json): boolean {
    this.resolution.spend(1);
    switch (test.kind) {
      case "any":
        return test.tests.some((inner) => this.holds(inner, item));
      case "all":
        return test.tests.every((inner) => this.holds(inner, item));
      case "not":
        return !this.holds(test.test, item);
      case "exists": {
        // As in Jayway, a list of no matches exists.
        const { matches, hasGap } = this.find(test.path, item);
        return !hasGap && (test.path.isList || matches.length > 0);
      }
      case "compare":
        return compare(this.read(test.left, item), test.operator, this.read(test.right, item), this.resolution);
      case "match":
        return matchesPattern(this.read(test.operand, item), test.pattern);
    }
  }
}

function isGap(step: Step, value: Json, isSingle: boolean): boolean {
  if (step.kind === "names") return isObject(value) ? step.names.some((name) => !Object.hasOwn(value, name)) : isSingle;
  return (step.kind === "indexes" || step.kind === "slice") && isSingle && !Array.isArray(value);
}
