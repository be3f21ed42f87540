const MAX_COMPARED_LENGTH = 64;
const MAX_LISTED = 20;

/** The known word that was most likely meant. */
export function nearest(word: string, known: Iterable<string>): string | undefined {
  if (word.length > MAX_COMPARED_LENGTH) return undefined;
  let best: string | undefined;
  let allowed = Math.floor(word.length / 3);
  for (const candidate of known) {
    if (Math.abs(candidate.length - word.length) > allowed) continue;
    const edits = distance(word.toLowerCase(), candidate.toLowerCase(), allowed);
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

/** Counts insertions, deletions, replacements and swaps of neighbors. It gives up once there are more than `most`. */
function distance(one: string, other: string, most: number): number {
  // Generated names are long and many, and mostly begin alike.
  let same = 0;
  while (same < one.length && one[same] === other[same]) same++;
  const [a, b] = [one.slice(same), other.slice(same)];
  let older: number[] = [];
  let above = [...Array(b.length + 1).keys()];
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const isSwap = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      const diagonal = (above[j - 1] ?? 0) + Number(a[i - 1] !== b[j - 1]);
      const swap = isSwap ? (older[j - 2] ?? 0) + 1 : diagonal;
      row.push(Math.min((above[j] ?? 0) + 1, (row[j - 1] ?? 0) + 1, diagonal, swap));
    }
    if (Math.min(...row) > most) return most + 1;
    [older, above] = [above, row];
  }
  return above[b.length] ?? 0;
}
