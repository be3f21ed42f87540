import { distance } from "fastest-levenshtein";

const MAX_COMPARED_LENGTH = 64;
const MAX_LISTED = 20;

/** The known word that was most likely meant. */
export function nearest(word: string, known: Iterable<string>): string | undefined {
  if (word.length > MAX_COMPARED_LENGTH) return undefined;
  let best: string | undefined;
  let allowed = Math.floor(word.length / 3);
  for (const candidate of known) {
    if (Math.abs(candidate.length - word.length) > allowed) continue;
    const edits = countEdits(word.toLowerCase(), candidate.toLowerCase(), allowed);
    if (edits <= allowed) [best, allowed] = [candidate, edits - 1];
  }
  return best;
}

/** A sentence that offers the nearest word, or else the first few. */
export function advice(word: string, known: Iterable<string>): string {
  const words = [...known];
  const meant = nearest(word, words);
  if (meant !== undefined) return `Did you mean "${meant}"?`;
  if (words.length === 0) return "None is declared.";
  return `The choices are ${words.slice(0, MAX_LISTED).join(", ")}${words.length > MAX_LISTED ? " and more" : ""}.`;
}

/** Levenshtein counts a swap of neighbours as two edits. It is the commonest slip, so one swap counts as one here. */
function countEdits(word: string, other: string, most: number): number {
  let edits = distance(word, other);
  for (let at = 1; at < word.length && edits <= most + 1; at++) {
    const swapped = word.slice(0, at - 1) + word[at] + word[at - 1] + word.slice(at + 1);
    edits = Math.min(edits, distance(swapped, other) + 1);
  }
  return edits;
}
