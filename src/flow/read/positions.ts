import { parse } from "yaml";

/** By a scalar's opening quote: how one character of its value may be written. */
const QUOTED_CHARACTER: Record<string, RegExp> = {
  '"': /\\(?:x..|u....|U........|[\s\S])|\S/g,
  "'": /''|\S/g,
};

/**
 * Where in the file each character of a scalar's value is, and then where the value ends. Indentation and folding
 * change only white space, so the other characters come in the same order in both.
 */
export function characterOffsets(file: string, start: number, value: string): Uint32Array {
  const first = file.charAt(start);
  const quoted = QUOTED_CHARACTER[first];
  const pattern = new RegExp(quoted ?? /\S/g);
  pattern.lastIndex = first === "|" || first === ">" ? file.indexOf("\n", start) : start + (quoted ? 1 : 0);
  const offsets = new Uint32Array(value.length + 1);
  let placed = 0;
  // Asking the parser is slow, and a long text has the same few escapes throughout.
  const escapes = new Map<string, string>();
  const meaningOf = (written: string): string => {
    if (!escapes.has(written)) escapes.set(written, parse(`"${written}"`));
    return escapes.get(written) ?? "";
  };
  for (const { index } of value.matchAll(/\S/g)) {
    while (placed <= index) {
      const match = pattern.exec(file);
      if (!match) return offsets.fill(start, placed);
      const character = first === '"' && match[0].length > 1 ? meaningOf(match[0]) : match[0].charAt(0);
      if (character.trim() === "") continue;
      offsets.fill(match.index, placed, index + character.length);
      placed = index + character.length;
    }
  }
  return offsets.fill(placed === 0 ? start : pattern.lastIndex, placed);
}
