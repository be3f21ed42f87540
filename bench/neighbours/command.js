import { Option } from "commander";
import { exitOnSignals } from "../servers.js";
import { MACHINE } from "../summary.js";
import { AGENTS } from "./cases/agents.js";
import { BODIES } from "./cases/bodies.js";
import { BOUNDS } from "./cases/bounds.js";
import { FAMILIES } from "./cases/families.js";
import { LARGE_RUNS } from "./cases/large-runs.js";
import { LIMITS } from "./cases/limits.js";
import { MIGRATION } from "./cases/migration.js";
import { READS } from "./cases/reads.js";
import { RETENTION } from "./cases/retention.js";
import { SLOTS } from "./cases/slots.js";
import { WIDE } from "./cases/wide.js";
import { formatResult, formatTotals, hasPassed } from "./report.js";
import { runCase } from "./trial.js";

const GROUPS = {
  "large-runs": LARGE_RUNS,
  reads: READS,
  wide: WIDE,
  bodies: BODIES,
  families: FAMILIES,
  slots: SLOTS,
  agents: AGENTS,
  retention: RETENTION,
  migration: MIGRATION,
  limits: LIMITS,
  bounds: BOUNDS,
};
const CASES = Object.assign({}, ...Object.values(GROUPS));
const URL_VARIABLES = { postgres: "TEST_POSTGRES_URL", mysql: "TEST_MYSQL_URL", mariadb: "TEST_MARIADB_URL" };

function databaseOf({ store, db }) {
  if (db || store === "sqlite") return db;
  const url = process.env[URL_VARIABLES[store]];
  if (!url) throw new Error(`Set ${URL_VARIABLES[store]} to a server's URL, or give --db.`);
  return url;
}

function list() {
  for (const [group, cases] of Object.entries(GROUPS))
    console.log(
      [group, ...Object.entries(cases).map(([name, { title }]) => `  ${name.padEnd(28)} ${title}`)].join("\n"),
    );
}

async function runChosen(options) {
  const db = databaseOf(options);
  const names = (options.case ?? Object.keys(GROUPS)).flatMap((name) =>
    name in GROUPS ? Object.keys(GROUPS[name]) : name,
  );
  const print = options.json ? () => {} : console.log;
  const results = [];
  exitOnSignals();
  print(MACHINE);
  for (const name of names) {
    results.push({ name, title: CASES[name].title, ...(await runCase(CASES[name], db)) });
    print(`\n${formatResult(results.at(-1))}`);
  }
  print(`\n${formatTotals(results)}`);
  if (options.json) console.log(JSON.stringify({ machine: MACHINE, results }, undefined, 2));
  if (!results.every(hasPassed)) process.exitCode = 1;
}

export function addNeighbours(program) {
  program
    .command("neighbours")
    .description("Shows what heavy work does to a bystander on the same server. Exits with 1 if a target is missed.")
    .addOption(
      new Option("--case <names...>", "run only these cases, or groups of them").choices([
        ...Object.keys(GROUPS),
        ...Object.keys(CASES),
      ]),
    )
    .addOption(
      new Option("--store <kind>", `a database server is found through ${Object.values(URL_VARIABLES).join(", ")}`)
        .choices(["sqlite", ...Object.keys(URL_VARIABLES)])
        .default("sqlite"),
    )
    .addOption(new Option("--db <url>", "make the temporary databases on this server instead").conflicts("store"))
    .option("--list", "describe the cases")
    .option("--json", "print one JSON document")
    .action((options) => (options.list ? list() : runChosen(options)));
}
