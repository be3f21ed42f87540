// A short text may be much work, through aliases or ranges of days, so only reading it shows whether it is small.

/** Either takes a few tens of milliseconds. */
const SMALL = { characters: 32 * 1024, symbols: 6000 };

class Spent extends Error {}

let left = Number.POSITIVE_INFINITY;

/** Counts work, in units of about what one symbol takes to parse and compile. */
export function spend(symbols: number): void {
  left -= symbols;
  if (left < 0) throw new Spent();
}

/** Does work on a text, which must have no effects. Gives nothing if the text is long, or the work turns out to be. */
export function ifSmall<T>(text: string, work: () => T): { result: T } | undefined {
  if (text.length > SMALL.characters) return undefined;
  left = SMALL.symbols;
  try {
    return { result: work() };
  } catch (error) {
    if (error instanceof Spent) return undefined;
    throw error;
  } finally {
    left = Number.POSITIVE_INFINITY;
  }
}
