import { rounded } from "../summary.js";

const RIVALS = ["Conductor", "Temporal", "Ceiling"];

const spread = ({ median, min, max }) => `${rounded(median)} (${rounded(min)} to ${rounded(max)})`;
const table = (head, rows) => [head, head.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n");

/** Baton's figures in the order they were asked for, each with those of its rivals. */
export function contests(results) {
  return Object.entries(results.Baton).map(([what, own]) => ({
    store: what.split(" on ")[1],
    own,
    rivals: RIVALS.map((name) => ({ name, figure: results[name]?.[what] })),
  }));
}

/** Above 1, Baton is ahead. */
function lead(own, rival) {
  return own.unit === "tasks/s" ? own.median / rival.median : rival.median / own.median;
}

export function tables(results) {
  const beside = contests(results).map(({ store, own, rivals }) => [
    `${own.name}, ${own.unit}`,
    store,
    spread(own),
    ...rivals.map(({ figure }) => (figure ? `${spread(figure)} **${rounded(lead(own, figure), 2)}×**` : "")),
  ]);
  const crowded = Object.entries(results)
    .filter(([who]) => who !== "Baton" && !RIVALS.includes(who))
    .flatMap(([who, figures]) =>
      Object.values(figures).map((each) => [who, `${each.name}, ${each.unit}`, spread(each)]),
    );
  return [
    table(["Workload", "Store", "Baton", ...RIVALS], beside),
    table(["Baton on SQLite, with", "Measure", "Result"], crowded),
  ].join("\n\n");
}
