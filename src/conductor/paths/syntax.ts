import type { Json } from "../../expressions/json.ts";

export type Path = {
  kind: "path";
  /** It starts at `@`, the item that a filter is looking at. */
  isRelative: boolean;
  steps: Step[];
  /** It gives a list of all its matches, however few. Any other path gives its one match. */
  isList: boolean;
  /** There is a regular expression somewhere in it. */
  hasPattern: boolean;
};

export type Step =
  | { kind: "names"; names: string[] }
  | { kind: "indexes"; indexes: number[] }
  | { kind: "slice"; from: number | undefined; to: number | undefined }
  | { kind: "wildcard" }
  | { kind: "scan" }
  | { kind: "filter"; test: Test }
  | { kind: "call"; name: string; operands: Operand[] };

export type Operand = Path | { kind: "literal"; value: Json };

export type Test =
  | { kind: "any" | "all"; tests: Test[] }
  | { kind: "not"; test: Test }
  | { kind: "exists"; path: Path }
  | { kind: "compare"; left: Operand; operator: string; right: Operand }
  | { kind: "match"; operand: Operand; pattern: RegExp };

/** Several names at the end of a path give one object. Anywhere else they give a match each. */
export function givesMany(step: Step, isLast: boolean): boolean {
  if (step.kind === "names") return step.names.length > 1 && !isLast;
  if (step.kind === "indexes") return step.indexes.length > 1;
  return step.kind !== "call";
}
