export const MB = 1_000_000;
export const MIB = 1024 * 1024;

export const range = (length, make = (n) => n) => Array.from({ length }, (_, n) => make(n));

const row = (n) => ({ id: 1_000_000 + n, sku: `part-${1_000_000 + n}`, tags: ["a", "b"], size: { w: 1, h: 2 } });
const ROW_BYTES = JSON.stringify(row(0)).length + 1;

/** Records of at most this size as JSON. Parsed, they take several times as much, which one long text would not. */
export const rows = (bytes) => range(Math.floor((bytes - 1) / ROW_BYTES), row);
