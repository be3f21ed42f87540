import { isAlias, isCollection, isMap, isPair, isScalar, type ParsedNode } from "yaml";
import { printBlock, printInline, printKey } from "./print.ts";
import { endOf, follow, keyOf, type Member, membersOf, nodeOf, readTree, startOf, type Tree } from "./tree.ts";
import { asJson, entriesOf, itemsOf, type Path, type Value, valueAt, withValue } from "./value.ts";

// Each edit replaces as few characters as it can and prints nothing else again, which is what keeps comments and layout.

/** An edit that is not made, with the reason for the author. */
export class EditRefused extends Error {}

const BY_HAND = "This part of the text has a form that cannot be changed from here. Change it in the text.";
export const SHARED = "This is shared through a YAML anchor, so change it in the text.";

function splice(text: string, from: number, to: number, insert = ""): string {
  return text.slice(0, from) + insert + text.slice(to);
}

function lineStart(text: string, at: number): number {
  return at === 0 ? 0 : text.lastIndexOf("\n", at - 1) + 1;
}

function lineEnd(text: string, at: number): number {
  const end = text.indexOf("\n", at);
  return end < 0 ? text.length : end;
}

function indentAt(text: string, at: number): string {
  return " ".repeat(at - lineStart(text, at));
}

function beginsLine(text: string, at: number): boolean {
  return text.slice(lineStart(text, at), at).trim() === "";
}

function isFlow(node: ParsedNode | null): boolean {
  return isCollection(node) && node.flow === true;
}

function nodeAfter(tree: Tree, trail: Member[]): ParsedNode | null {
  const last = trail.at(-1);
  return last ? nodeOf(last) : tree.root;
}

export function editableTree(text: string): Tree {
  const tree = readTree(text);
  if (tree.isBroken) throw new EditRefused("The text is not valid YAML. Mend that first.");
  return tree;
}

/** The first text that reads back as intended, so that no oddity of YAML can change a flow unseen. */
function proven(candidates: string[], path: Path, intended: Value | undefined): string {
  const found = candidates.find((text) => {
    const { value, isBroken } = readTree(text);
    return !isBroken && isSame(valueAt(value, path), intended);
  });
  if (found !== undefined) return found;
  throw new EditRefused(candidates.some((text) => /[\s[]\*\w/.test(text)) ? SHARED : BY_HAND);
}

/** The order of keys does not count, since those that `<<` brings in come last. */
function isSame(a: Value | undefined, b: Value | undefined): boolean {
  if (a instanceof Map && b instanceof Map)
    return a === b || (a.size === b.size && [...a].every(([key, value]) => isSame(value, b.get(key))));
  return asJson(a) === asJson(b);
}

function replacements(tree: Tree, trail: Member[], value: Value): string[] {
  const { text } = tree;
  const member = trail.at(-1);
  if (!member)
    return [`${text.replace(/[^\n]$/, "$&\n")}${printBlock("", value, "").replaceAll("\n  ", "\n").slice(1)}\n`];
  const [old, end, isInFlow] = [nodeOf(member), endOf(text, member), isFlow(nodeAfter(tree, trail.slice(0, -1)))];
  const inline = printInline(value, isInFlow);
  if (!isPair(member)) return [splice(text, Math.min(startOf(member), end), end, inline)];
  const anchor = old?.anchor ? ` &${old.anchor}` : "";
  if (isInFlow) return [splice(text, member.key.range[1], end, `:${anchor} ${inline}`)];

  const from = text.indexOf(":", member.key.range[1]) + 1;
  const keyLineEnd = lineEnd(text, from);
  const block = printBlock(keyOf(member), value, indentAt(text, startOf(member)));
  return [block, ` ${inline}`].map((printed) => {
    const [head, tail] = [printed.slice(0, lineEnd(printed, 0)), printed.slice(lineEnd(printed, 0))];
    if (end > keyLineEnd) {
      const comment = /^(?:\s+[&|>]\S*)*(\s+#.*)/.exec(text.slice(from, keyLineEnd))?.[1] ?? "";
      return splice(text, from, end, anchor + head + comment + tail);
    }
    // Values may be lined up in a column.
    const gap = head && !anchor ? (/^ +(?= )/.exec(text.slice(from, end))?.[0] ?? "") : "";
    return splice(splice(text, keyLineEnd, keyLineEnd, tail), from, end, anchor + gap + head);
  });
}

/** `key` is unset for a list. */
function insertions(text: string, node: ParsedNode, index: number, key: string | undefined, value: Value): string[] {
  const members = membersOf(node);
  const [before, next] = [members[index - 1], members[index]];
  const label = key === undefined ? "" : `${printKey(key)}:`;
  if (isFlow(node)) {
    const entry = `${label} ${printInline(value, true)}`.trimStart();
    if (!before) {
      const at = next ? startOf(next) : node.range[0] + 1;
      return [splice(text, at, at, next ? `${entry}, ` : entry)];
    }
    const end = endOf(text, before);
    const [beside, eol] = [splice(text, end, end, `, ${entry}`), lineEnd(text, end)];
    if (eol >= node.range[1] || !beginsLine(text, startOf(before))) return [beside];
    const hasComma = /^\s*,/.test(text.slice(end, eol));
    const below = splice(text, eol, eol, `\n${indentAt(text, startOf(before))}${entry}${hasComma ? "," : ""}`);
    return [hasComma ? below : splice(below, end, end, ","), beside];
  }
  const indent = indentAt(text, node.range[0]);
  const inline = `${label || "-"} ${printInline(value, false)}`;
  return (key === undefined ? [inline] : [label + printBlock(key, value, indent), inline]).map((entry) => {
    const at = before ? lineEnd(text, endOf(text, before)) : node.range[0];
    return splice(text, at, at, before ? `\n${indent}${entry}` : `${entry}\n${indent}`);
  });
}

/** Sets a value, and makes the maps that lead to it. A new key goes at `index` among its map's, or else last. */
export function setIn(text: string, path: Path, value: Value, index?: number): string {
  const tree = editableTree(text);
  if (isSame(valueAt(tree.value, path), value)) return text;
  const trail = follow(tree, path);
  if (trail.length === path.length) return proven(replacements(tree, trail, value), path, value);

  const [reached, rest, node] = [path.slice(0, trail.length), path.slice(trail.length), nodeAfter(tree, trail)];
  const old = valueAt(tree.value, reached);
  const whole = withValue(old, rest, value) ?? null;
  const key = String(rest[0]);
  const inner = valueAt(whole, [key]) ?? null;
  if (isAlias(node) && old instanceof Map) {
    // The others that use the anchor stay as they are.
    const merged = `{ <<: *${node.source}, ${printKey(key)}: ${printInline(inner, true)} }`;
    return proven([splice(text, node.range[0], node.range[1], merged)], reached, whole);
  }
  if (!isMap(node) || (node.items.length === 0 && trail.length > 0))
    return proven(replacements(tree, trail, whole), reached, whole);
  const at = Math.min(index ?? node.items.length, node.items.length);
  return proven(insertions(text, node, at, key, inner), path, value);
}

export function insertIn(text: string, path: Path, index: number, value: Value): string {
  const tree = editableTree(text);
  const trail = follow(tree, path);
  const node = nodeAfter(tree, trail);
  const whole = itemsOf(valueAt(tree.value, path)).toSpliced(index, 0, value);
  if (trail.length < path.length || !node || membersOf(node).length === 0) return setIn(text, path, whole);
  return proven(insertions(text, node, index, undefined, value), path, whole);
}

function linesOf(text: string, member: Member): [from: number, to: number] {
  return [lineStart(text, startOf(member)), lineEnd(text, endOf(text, member)) + 1];
}

function removals(tree: Tree, trail: Member[], member: Member): string[] {
  const { text } = tree;
  const [node, owner] = [nodeAfter(tree, trail), trail.at(-1)];
  const members = membersOf(node);
  const [start, end, index] = [startOf(member), endOf(text, member), members.indexOf(member)];
  const [before, next] = [members[index - 1], members[index + 1]];
  const withoutLines = splice(text, ...linesOf(text, member));
  if (isFlow(node)) {
    const comma = /^\s*, */.exec(text.slice(end))?.[0].length ?? 0;
    const gap = before ? text.slice(endOf(text, before), start) : "#";
    const isAlone = beginsLine(text, start) && /^\s*,?\s*(#.*)?$/.test(text.slice(end, lineEnd(text, end)));
    if (isAlone) return [withoutLines];
    if (before && !next && !gap.includes("#")) return [splice(text, start - gap.length, end)];
    return [splice(text, start, end + comma)];
  }
  if (members.length === 1 && owner && isPair(owner)) {
    const at = text.indexOf(":", owner.key.range[1]) + 1;
    const anchor = /^ +&\S+/.exec(text.slice(at))?.[0].length ?? 0;
    return [splice(withoutLines, at + anchor, at + anchor, isMap(node) ? " {}" : " []")];
  }
  // The first key of a map in a list shares its line with the dash.
  return isPair(member) && next && !beginsLine(text, start) ? [splice(text, start, startOf(next))] : [withoutLines];
}

/** Comments on the removed lines go with them. Those above stay. */
export function removeIn(text: string, path: Path): string {
  const tree = editableTree(text);
  if (valueAt(tree.value, path) === undefined) return text;
  const [trail, parent] = [follow(tree, path), path.slice(0, -1)];
  const member = trail[parent.length];
  if (!member) throw new EditRefused(SHARED);
  const intended = withValue(valueAt(tree.value, parent), path.slice(-1), undefined) ?? null;
  const above = trail.slice(0, -1);
  const holder = nodeAfter(tree, above);
  const isEmptied =
    isFlow(holder) && membersOf(holder).length === 1 && !text.slice(holder?.range[0], holder?.range[1]).includes("#");
  const emptied = isEmptied ? replacements(tree, above, intended) : [];
  return proven([...emptied, ...removals(tree, above, member)], parent, intended);
}

/** Moves an item of a list to an earlier place. */
export function moveUp(text: string, path: Path, from: number, to: number): string {
  const tree = editableTree(text);
  const items = itemsOf(valueAt(tree.value, path));
  const [moved, target] = [from, to].map((index) => follow(tree, [...path, index])[path.length]);
  const value = items[from] ?? null;
  if (!moved || !target || isFlow(nodeAfter(tree, follow(tree, path))))
    return insertIn(removeIn(text, [...path, from]), path, to, value);
  const [[start, end], [at]] = [linesOf(text, moved), linesOf(text, target)];
  const lines = text.slice(start, end).replace(/\n?$/, "\n");
  return proven(
    [splice(splice(text, start, end), at, at, lines)],
    path,
    items.toSpliced(from, 1).toSpliced(to, 0, value),
  );
}

export function renameKey(text: string, path: Path, name: string): string {
  const tree = editableTree(text);
  const member = follow(tree, path)[path.length - 1];
  const parent = path.slice(0, -1);
  if (!member || !isPair(member) || !isScalar(member.key)) throw new EditRefused(SHARED);
  if (entriesOf(valueAt(tree.value, parent)).some(([key]) => key === name))
    throw new EditRefused(`The name "${name}" is taken.`);
  const renamed = splice(text, member.key.range[0], member.key.range[1], printKey(name));
  return proven([renamed], [...parent, name], valueAt(tree.value, path));
}
