import { createTwoFilesPatch } from "diff";

/** Past this, two texts have so little in common that the whole new one is easier to read. */
const MAX_DIFF_LINES = 5000;
/** What would not show, or would reorder what does, must not hide part of a definition from its reader. */
const UNSEEN = /(?![\t\n]|\r\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** A unified diff from the text that runs now. `origin` says where the next one comes from. */
export function changeAsPatch(name: string, current: string, next: string, origin: string): string {
  const patch = createTwoFilesPatch(name, name, current, next, "running now", origin, {
    maxEditLength: MAX_DIFF_LINES,
  });
  return (patch ?? next).trimEnd().replace(UNSEEN, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}
