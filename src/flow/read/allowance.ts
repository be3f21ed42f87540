// A short text may be much work, through aliases or ranges of days, so only reading it shows whether it is small.

class Spent extends Error {}

let left = Number.POSITIVE_INFINITY;

/** Counts work, in units of about what one symbol takes to parse and compile. */
export function spend(symbols: number): void {
  left -= symbols;
  if (left < 0) throw new Spent();
}

/** Gives nothing if the work, which must have no effects, takes more than it is allowed. */
export function withAllowance<T>(symbols: number, work: () => T): { result: T } | undefined {
  left = symbols;
  try {
    return { result: work() };
  } catch (error) {
    if (error instanceof Spent) return undefined;
    throw error;
  } finally {
    left = Number.POSITIVE_INFINITY;
  }
}
