import { availableParallelism, cpus } from "node:os";

export const MACHINE = `Node ${process.version} on ${availableParallelism()} cores (${cpus()[0]?.model}, ${process.arch})`;

/** The median of the rounds and their spread. */
export function summarize(name, unit, samples) {
  const sorted = samples.toSorted((a, b) => a - b);
  const median = (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
  return { name, unit, median, min: sorted[0], max: sorted.at(-1), samples };
}

/** The least value that 99 in 100 do not exceed. */
export const p99 = (values) => values.toSorted((a, b) => a - b)[Math.ceil((99 * values.length) / 100) - 1];

export const rounded = (value, digits = 3) => value.toLocaleString("en-US", { maximumSignificantDigits: digits });

export function formatSummary({ name, unit, median, min, max, samples, p99Ms }) {
  const tail = p99Ms === undefined ? "" : `, p99 of a run ${rounded(p99Ms)} ms`;
  return `  ${name.padEnd(28)} ${rounded(median)} ${unit} (${rounded(min)} to ${rounded(max)}, n=${samples.length})${tail}`;
}
