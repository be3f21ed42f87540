import { isScalar } from "yaml";
import { EditRefused, SHARED, setIn } from "./splice.ts";
import { follow, nodeOf, readTree, type Tree } from "./tree.ts";
import { type Path, valueAt } from "./value.ts";

/** A text in the YAML, and what is to stand in place of a word at some of its offsets. */
export interface Rewrite {
  path: Path;
  text: string;
  edits: { at: number; insert: string }[];
}

function spliced(text: string, word: string, edits: Rewrite["edits"]): string {
  return edits
    .toSorted((a, b) => b.at - a.at)
    .reduce((edited, { at, insert }) => edited.slice(0, at) + insert + edited.slice(at + word.length), text);
}

export function rewritten({ text, edits }: Rewrite, word: string): string {
  return spliced(text, word, edits);
}

/** Quotes, escapes and folding move a word, but it stays the same one in order. */
function writtenEdits(tree: Tree, { path, text, edits }: Rewrite, word: string): Rewrite["edits"] {
  const member = follow(tree, path)[path.length - 1];
  const node = member && nodeOf(member);
  if (!isScalar(node)) return [];
  const from = node.type?.startsWith("BLOCK") ? tree.text.indexOf("\n", node.range[0]) : node.range[0];
  const pieces = tree.text.slice(from, node.range[1]).split(word);
  return edits.map(({ at, insert }) => ({
    at: from + pieces.slice(0, text.slice(0, at).split(word).length).join(word).length,
    insert,
  }));
}

/** Changes the word alone, and prints a value anew only where it would read back otherwise. */
function apply(text: string, word: string, rewrites: Rewrite[]): string {
  const tree = readTree(text);
  const own = rewrites.filter((each) => writtenEdits(tree, each, word).length > 0);
  const edited = spliced(
    text,
    word,
    own.flatMap((each) => writtenEdits(tree, each, word)),
  );
  const { value, isBroken } = readTree(edited);
  if (!isBroken && own.every((each) => valueAt(value, each.path) === rewritten(each, word))) return edited;
  if (own.length === 1) return own.reduce((whole, each) => setIn(whole, each.path, rewritten(each, word)), text);
  const half = Math.ceil(own.length / 2);
  return apply(apply(text, word, own.slice(0, half)), word, own.slice(half));
}

/** `rewrites` has every text that holds the word, so that an alias cannot take a change to where it does not belong. */
export function rewrite(text: string, word: string, rewrites: Rewrite[]): string {
  const edited = apply(text, word, rewrites);
  const { value } = readTree(edited);
  if (rewrites.some((each) => valueAt(value, each.path) !== rewritten(each, word))) throw new EditRefused(SHARED);
  return edited;
}
