export const MB = 1_000_000;
export const MIB = 1024 * 1024;

export const range = (length, make = (n) => n) => Array.from({ length }, (_, n) => make(n));

const row = (n) => ({ id: 1_000_000 + n, sku: `part-${1_000_000 + n}`, tags: ["a", "b"], size: { w: 1, h: 2 } });

/** Records of at most this size as JSON. Parsed, they take several times as much, which one long text would not. */
export function rows(bytes, more = {}) {
  const whole = (n) => ({ ...row(n), ...more });
  return range(Math.floor((bytes - 1) / (JSON.stringify(whole(0)).length + 1)), whole);
}
