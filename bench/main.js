import { availableParallelism, cpus } from "node:os";
import { Argument, InvalidArgumentError, Option, program } from "commander";
import { stopBaton } from "./baton.js";
import { formatSummary } from "./summary.js";
import { copy } from "./workloads/copy.js";
import { each } from "./workloads/each.js";
import { fork } from "./workloads/fork.js";
import { keys } from "./workloads/keys.js";
import { loop } from "./workloads/loop.js";
import { runList } from "./workloads/run-list.js";
import { runPage } from "./workloads/run-page.js";
import { schedules } from "./workloads/schedules.js";
import { startup } from "./workloads/startup.js";
import { tasks } from "./workloads/tasks.js";

/** Each takes the options and gives `{ title, figures }`, or throws if the work came out wrong. */
const WORKLOADS = { each, copy, tasks, keys, fork, loop, schedules, startup, "run-page": runPage, "run-list": runList };
const NEED_OWN_SERVER = ["each", "copy", "keys", "schedules", "run-page", "run-list"];

const matching = (pattern, wanted, convert) => (text) => {
  if (!pattern.test(text)) throw new InvalidArgumentError(`It must be ${wanted}.`);
  return convert(text);
};
const count = matching(/^[1-9]\d*$/, "a whole number above 0", Number);
const seconds = matching(/^\d+(\.\d+)?$/, "a number of seconds", Number);
const origin = matching(/^http:\/\/[^/]+(\/api)?\/?$/, "like http://127.0.0.1:8080", String);

async function measure(names, options) {
  const unfit = options.url && names.find((name) => NEED_OWN_SERVER.includes(name));
  if (unfit) throw new Error(`The workload ${unfit} starts a Baton of its own, so it cannot take --url.`);
  const byDefault = options.url ? ["tasks"] : Object.keys(WORKLOADS);
  const machine = `Node ${process.version}, ${availableParallelism()} cores, ${process.arch}, ${cpus()[0]?.model}`;
  const print = options.json ? () => {} : console.log;
  const results = {};
  print(machine);
  for (const name of names.length > 0 ? names : byDefault) {
    results[name] = await WORKLOADS[name](options);
    print(["", results[name].title, ...results[name].figures.map(formatSummary)].join("\n"));
  }
  // A database's URL may hold a password.
  if (options.json)
    console.log(JSON.stringify({ machine, options: { ...options, db: undefined }, results }, undefined, 2));
}

for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => stopBaton().finally(() => process.exit(130)));

await program
  .name("node bench/main.js")
  .description(
    "Prints the median of each figure and its range. Baton's data goes in TMPDIR, which should be on a disk.",
  )
  .addArgument(new Argument("[workloads...]", "default: all, or with --url only tasks").choices(Object.keys(WORKLOADS)))
  .option("--url <url>", "measure a running server with Conductor's API instead of starting Baton", origin)
  .addOption(
    new Option("--db <url>", "run Baton on a temporary database, made on this PostgreSQL or MySQL server").conflicts(
      "url",
    ),
  )
  .option(
    "--size <count>",
    "of fork (10,000 wide), loop (round 5,000), each (100,000 items), schedules (10,000), copy (1,000 MB), run-page (10,000 attempts), run-list (a million runs)",
    count,
  )
  .option("--in-flight <count>", "runs going at once", count, 64)
  .option("--warm-up <seconds>", "load before the first round; a JVM needs about 70", seconds, 5)
  .option("--seconds <seconds>", "length of a round", seconds, 5)
  .option("--rounds <count>", "rounds to measure", count, 5)
  .option("--json", "print one JSON document, with every sample")
  .action(measure)
  .parseAsync()
  .catch((error) => program.error(error.message));
