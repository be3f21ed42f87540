import type { Chosen } from "../flow/choice.ts";
import type { EdgeId } from "../flow/edge-edits.ts";
import type { Outline } from "../flow/outline.ts";
import { renameEntry, type Tell } from "../flow/rename.ts";
import { removeIn, setIn } from "../yaml/splice.ts";
import type { Path, Value } from "../yaml/value.ts";

/** What the forms see of the flow, and how they change it. */
export interface Board {
  outline: Outline;
  flow: Value;
  /** `change` gives the new text, and may also give a node or an edge to choose. */
  edit(change: (text: string) => string | [string, string | EdgeId], isTyped?: boolean): void;
  choose(chosen: Chosen | undefined): void;
  removeChosen(): void;
  tell: Tell;
}

/** Changes what is below one task, trigger or edge. `change` is given the text, and the path to that. */
export type Writer = (change: (text: string, base: Path, tell?: Tell) => string, isTyped?: boolean) => void;

/** Sets a value, or with `undefined` removes it. */
export function put(write: Writer, path: Path, value: Value | undefined, isTyped?: boolean): void {
  write(
    (text, base) => (value === undefined ? removeIn(text, [...base, ...path]) : setIn(text, [...base, ...path], value)),
    isTyped,
  );
}

export function rename(write: Writer, path: Path, name: string): void {
  write((text, base, tell) => renameEntry(text, [...base, ...path], name, tell));
}
