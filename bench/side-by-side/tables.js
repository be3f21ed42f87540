// `results[store][what][who]` is a figure. What has not been measured is left out.
import { rounded } from "../summary.js";
import { STORES, TARGETS } from "./targets.js";

const SERVERS = ["Baton", "Ceiling", "Restate", "DBOS", "Temporal", "Conductor"];
/** Each has a column for each `what`, and a row for each server on each store. */
const COMPARISONS = {
  "Each engine's own workers": {
    workers: "64 in flight, tasks/s",
    "workers-alone": "One run alone, ms",
    "workers-bytes": "Bytes stored for a task",
  },
  "Conductor's protocol": {
    tasks: "`update-v2`, tasks/s",
    polling: "Poll and update, tasks/s",
    alone: "One run alone, ms",
    bytes: "Bytes stored for a task",
  },
  "Other kinds of task": { payloads: "100 KB payloads, tasks/s", jq: "jq, tasks/s", inline: "INLINE, tasks/s" },
  "A wide fork, start-up and memory": {
    wide: "A fork 1,000 wide, ms",
    ready: "From its start until it is healthy, ms",
    memory: "Peak memory under load, MiB",
  },
};

const table = (head, rows) => [head, head.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n");

/** The servers that have a figure for any of these on a store. */
export const serversWith = (figures, whats) => SERVERS.filter((who) => whats.some((what) => figures?.[what]?.[who]));

function verdict(results, { what, rival, least = 0, most = Infinity, stores = STORES }, store) {
  if (!stores.includes(store)) return "";
  const { Baton: own, [rival]: other } = results[store]?.[what] ?? {};
  if (!own || !other) return "Not measured";
  const ratio = own.median / other.median;
  return ratio >= least && ratio <= most ? `${rounded(ratio)}, met` : `**${rounded(ratio)}, missed**`;
}

export function targetsTable(results) {
  const rows = TARGETS.map((target) => [
    target.title,
    target.rival,
    target.least ? `At least ${target.least}` : `At most ${target.most}`,
    ...STORES.map((store) => verdict(results, target, store)),
  ]);
  return table(["Workload", "Baton divided by", "Target", ...STORES], rows);
}

/** Above 1, Baton is ahead. */
function lead(own, rival) {
  return own.unit === "tasks/s" ? own.median / rival.median : rival.median / own.median;
}

function cell(figure, own) {
  if (!figure) return "";
  const { median, min, max, samples, p99Ms } = figure;
  return [
    rounded(median),
    samples.length > 1 ? ` (${rounded(min)} to ${rounded(max)})` : "",
    p99Ms === undefined ? "" : `, p99 ${rounded(p99Ms)} ms`,
    own && own !== figure ? ` **${rounded(lead(own, figure), 2)}×**` : "",
  ].join("");
}

function comparison(results, columns) {
  const whats = Object.keys(columns);
  const rows = STORES.flatMap((store) =>
    serversWith(results[store], whats).map((who) => [
      store,
      who,
      ...whats.map((what) => cell(results[store][what]?.[who], results[store][what]?.Baton)),
    ]),
  );
  return table(["Store", "Server", ...Object.values(columns)], rows);
}

export function tables(results) {
  const compared = Object.entries(COMPARISONS).map(
    ([title, columns]) => `### ${title}\n\n${comparison(results, columns)}`,
  );
  return [`### Targets\n\n${targetsTable(results)}`, ...compared].join("\n\n");
}
