import { isAlias, isMap, isNode, isPair, isScalar, isSeq, type Pair, type ParsedNode, parseDocument } from "yaml";
import { entriesOf, Numeral, type Path, type Value } from "./value.ts";

export type Entry = Pair<ParsedNode, ParsedNode | null>;
/** What a map or a list holds. */
export type Member = Entry | ParsedNode;

/** A text as it is written, and what it means once aliases and `<<` are followed. */
export interface Tree {
  text: string;
  root: ParsedNode | null;
  value: Value;
  /** It is not YAML, so `value` is a guess. */
  isBroken: boolean;
}

const OPTIONS = { schema: "core", resolveKnownTags: false, merge: false, uniqueKeys: false, prettyErrors: false };

export function keyOf({ key }: Entry): string {
  return isScalar(key) ? key.source : "";
}

export function readTree(text: string): Tree {
  const { contents: root, errors } = parseDocument(text, OPTIONS);
  const anchors = new Map<string, Value>();
  let isBroken = errors.length > 0;

  function read(node: ParsedNode | null): Value {
    if (!isNode(node)) return null;
    if (isAlias(node)) {
      isBroken ||= !anchors.has(node.source);
      return anchors.get(node.source) ?? null;
    }
    let value: Value;
    if (isScalar(node)) value = typeof node.value === "number" ? new Numeral(node.source) : (node.value as Value);
    else value = isSeq(node) ? node.items.map(read) : readMap(node.items);
    if (node.anchor) anchors.set(node.anchor, value);
    return value;
  }

  function readMap(entries: Entry[]): Value {
    const map = new Map<string, Value>();
    const merged: Value[] = [];
    for (const entry of entries) {
      const [key, value] = [keyOf(entry), read(entry.value)];
      if (key === "<<") merged.push(...(Array.isArray(value) ? value : [value]));
      else if (!map.has(key)) map.set(key, value);
    }
    for (const [key, value] of merged.flatMap(entriesOf)) if (!map.has(key)) map.set(key, value);
    return map;
  }

  const value = read(root);
  return { text, root, value, isBroken };
}

export function membersOf(node: ParsedNode | null): Member[] {
  return isMap(node) || isSeq(node) ? node.items : [];
}

export function nodeOf(member: Member): ParsedNode | null {
  return isPair(member) ? member.value : member;
}

function stepOf(member: Member, index: number): string | number {
  return isPair(member) ? keyOf(member) : index;
}

/** The members along a path, as far as it is written out in that place. */
export function follow({ root }: Tree, path: Path): Member[] {
  const trail: Member[] = [];
  let node = root;
  for (const step of path) {
    const member = membersOf(node).find((each, index) => stepOf(each, index) === step);
    if (!member) break;
    trail.push(member);
    node = nodeOf(member);
  }
  return trail;
}

export function startOf(member: Member): number {
  return (isPair(member) ? member.key : member).range[0];
}

/** Before any comment or line break that follows it. */
export function endOf(text: string, member: Member): number {
  const node = isPair(member) ? (member.value ?? member.key) : member;
  const last = (isMap(node) || isSeq(node)) && !node.flow ? node.items.at(-1) : undefined;
  if (last) return endOf(text, last);
  let end = node.range[1];
  while (/[ \t\r\n]/.test(text.charAt(end - 1))) end--;
  // In a block of text, the spaces that end its last line are part of it.
  if (isScalar(node) && node.type?.startsWith("BLOCK")) while (/[ \t]/.test(text.charAt(end))) end++;
  return end;
}

export function pathAt({ text, root }: Tree, offset: number): Path {
  const path: (string | number)[] = [];
  for (let members = membersOf(root); ; ) {
    const index = members.findLastIndex((member) => startOf(member) <= offset);
    const member = members[index];
    if (!member || offset > endOf(text, member) + 1) return path;
    path.push(stepOf(member, index));
    members = membersOf(nodeOf(member));
  }
}

/** Every scalar value that is written in a node, in order. */
export function* scalarsIn(node: ParsedNode | null, path: Path): Generator<{ path: Path; from: number; to: number }> {
  if (isScalar(node)) yield { path, from: node.range[0], to: node.range[1] };
  for (const [index, member] of membersOf(node).entries())
    yield* scalarsIn(nodeOf(member), [...path, stepOf(member, index)]);
}
