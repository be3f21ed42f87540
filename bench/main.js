import { availableParallelism, cpus } from "node:os";
import { Argument, InvalidArgumentError, program } from "commander";
import { formatSummary } from "./summary.js";
import { startup } from "./workloads/startup.js";
import { tasks } from "./workloads/tasks.js";

/** Each takes the options and gives `{ title, figures }`, or throws if the work came out wrong. */
const WORKLOADS = { tasks, startup };

const matching = (pattern, wanted, convert) => (text) => {
  if (!pattern.test(text)) throw new InvalidArgumentError(`It must be ${wanted}.`);
  return convert(text);
};
const count = matching(/^[1-9]\d*$/, "a whole number above 0", Number);
const seconds = matching(/^\d+(\.\d+)?$/, "a number of seconds", Number);
const origin = matching(/^http:\/\/[^/]+(\/api)?\/?$/, "like http://127.0.0.1:8080", String);

async function measure(names, options) {
  const byDefault = options.url ? ["tasks"] : Object.keys(WORKLOADS);
  const machine = `Node ${process.version}, ${availableParallelism()} cores, ${process.arch}, ${cpus()[0]?.model}`;
  const print = options.json ? () => {} : console.log;
  const results = {};
  print(machine);
  for (const name of names.length > 0 ? names : byDefault) {
    results[name] = await WORKLOADS[name](options);
    print(["", results[name].title, ...results[name].figures.map(formatSummary)].join("\n"));
  }
  if (options.json) console.log(JSON.stringify({ machine, options, results }, undefined, 2));
}

// Exiting is what stops the server and removes its folder.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));

await program
  .name("node bench/main.js")
  .description(
    "Prints the median of each figure and its range. Baton's data goes in TMPDIR, which should be on a disk.",
  )
  .addArgument(new Argument("[workloads...]", "default: all, or with --url only tasks").choices(Object.keys(WORKLOADS)))
  .option("--url <url>", "measure a running server with Conductor's API instead of starting Baton", origin)
  .option("--in-flight <count>", "runs going at once", count, 64)
  .option("--warm-up <seconds>", "load before the first round; a JVM needs about 70", seconds, 5)
  .option("--seconds <seconds>", "length of a round", seconds, 5)
  .option("--rounds <count>", "rounds to measure", count, 5)
  .option("--json", "print one JSON document, with every sample")
  .action(measure)
  .parseAsync()
  .catch((error) => program.error(error.message));
