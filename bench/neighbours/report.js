import { rounded } from "../summary.js";

export const hasPassed = ({ error, targets }) => !error && targets.every(({ met }) => met);

const line = (verdict, name, text) => `  ${verdict.padEnd(8)}${name.padEnd(44)} ${text}`;
const amount = (value, unit) => `${rounded(value, Number.isInteger(value) ? 9 : 3)} ${unit}`.trim();

function formatTarget({ name, value, unit, most, met, isUnfinished }) {
  if (value === undefined) return line(met ? "met" : "MISSED", name, "").trimEnd();
  const measured = `${isUnfinished ? "over " : ""}${amount(value, unit)} (at most ${amount(most, unit)})`;
  return line(met ? "met" : "MISSED", name, measured);
}

export function formatResult({ name, title, seconds, figures, targets, untried, error }) {
  return [
    `${name}: ${title} (${rounded(seconds, 2)} s)`,
    ...figures.map(({ name, value, unit }) => line("", name, amount(value, unit))),
    ...targets.map(formatTarget),
    ...untried.map((text) => `  UNTRIED ${text}`),
    error ? `  FAILED  ${error}` : "  met     The server survived, and the work came out right",
  ].join("\n");
}

export function formatTotals(results) {
  const names = (chosen) => chosen.map(({ name }) => name).join(" ");
  const failed = results.filter((result) => !hasPassed(result));
  const partial = results.filter(({ untried }) => untried.length > 0);
  const seconds = results.reduce((sum, result) => sum + result.seconds, 0);
  return [
    `${results.length - failed.length} of ${results.length} cases passed, in ${Math.round(seconds)} s.`,
    ...(failed.length > 0 ? [`Not passed: ${names(failed)}`] : []),
    ...(partial.length > 0 ? [`Tried only in part: ${names(partial)}`] : []),
  ].join("\n");
}
