/** The median of the rounds and their spread. */
export function summarize(name, unit, samples) {
  const sorted = samples.toSorted((a, b) => a - b);
  const median = (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
  return { name, unit, median, min: sorted[0], max: sorted.at(-1), samples };
}

export function formatSummary({ name, unit, median, min, max, samples }) {
  const round = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });
  return `  ${name.padEnd(28)} ${round(median)} ${unit} (${round(min)} to ${round(max)}, n=${samples.length})`;
}
