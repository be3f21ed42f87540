import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { Argument, InvalidArgumentError, Option, program } from "commander";
import { withServer } from "./baton.js";
import { LOADS, measure } from "./loads/loads.js";
import { addNeighbours } from "./neighbours/command.js";
import { CEILING_LOADS } from "./peers/ceiling/ceiling.js";
import { fetchPrograms } from "./peers/programs.js";
import { exitOnSignals } from "./servers.js";
import { STAGES } from "./side-by-side/stages.js";
import { formatSummary, MACHINE } from "./summary.js";
import { besideCeiling } from "./workloads/beside-ceiling.js";
import { CLUSTER_CASES, cluster } from "./workloads/cluster/cluster.js";
import { copy } from "./workloads/copy.js";
import { sleeping, stored } from "./workloads/crowded.js";
import { each } from "./workloads/each.js";
import { fork } from "./workloads/fork.js";
import { keys } from "./workloads/keys.js";
import { lookups } from "./workloads/lookups.js";
import { loop } from "./workloads/loop.js";
import { messages } from "./workloads/messages.js";
import { namespaces } from "./workloads/namespaces.js";
import { rates } from "./workloads/rates.js";
import { runList } from "./workloads/run-list.js";
import { runPage } from "./workloads/run-page.js";
import { s3 } from "./workloads/s3.js";
import { schedules } from "./workloads/schedules.js";
import { startup } from "./workloads/startup.js";

const asWorkload = (load) => (options) =>
  withServer(options, async (server) => ({ title: server.name, figures: [await measure(load, server, options)] }));

/** Each takes the options and gives `{ title, figures }`, or throws if the work came out wrong. */
const ON_ANY_SERVER = {
  ...Object.fromEntries(Object.entries(LOADS).map(([name, load]) => [name, asWorkload(load)])),
  fork,
  loop,
};
const ON_OWN_SERVER = {
  sleeping,
  stored,
  cluster,
  each,
  copy,
  s3,
  keys,
  lookups,
  messages,
  namespaces,
  rates,
  schedules,
  startup,
  "run-page": runPage,
  "run-list": runList,
};
const WORKLOADS = { ...ON_ANY_SERVER, ...ON_OWN_SERVER };

const matching = (pattern, wanted, convert) => (text) => {
  if (!pattern.test(text)) throw new InvalidArgumentError(`It must be ${wanted}.`);
  return convert(text);
};
const count = matching(/^[1-9]\d*$/, "a whole number above 0", Number);
const seconds = matching(/^\d+(\.\d+)?$/, "a number of seconds", Number);
const origin = matching(/^http:\/\/[^/]+(\/api)?\/?$/, "like http://127.0.0.1:8080", String);

/** Conductor's defaults name other services and Restate looks for releases, so the peers get a network with nothing but loopback. */
function sideBySide({ resume, trial, stages, ...options }) {
  const given = Object.keys(options).find((name) => program.getOptionValueSource(name) === "cli");
  if (given) throw new Error("Options are for named workloads. Name one, such as tasks.");
  fetchPrograms();
  const asUser = process.getuid() === 0 ? [] : ["--map-current-user", "--keep-caps"];
  const inside = [
    'ip link set lo up && exec "$@"',
    "sh",
    process.execPath,
    join(import.meta.dirname, "side-by-side/main.js"),
  ];
  const { status, error } = spawnSync(
    "unshare",
    ["--net", ...asUser, "sh", "-c", ...inside, JSON.stringify({ resume, trial, stages })],
    { stdio: "inherit" },
  );
  if (error) throw new Error(`The comparison needs Linux and its unshare: ${error.message}`);
  process.exitCode = status ?? 1;
}

/** A workload's own defaults replace the program's. */
function withDefaults(options, defaults = {}) {
  const unset = Object.entries(defaults).filter(([name]) => program.getOptionValueSource(name) !== "cli");
  return { ...options, ...Object.fromEntries(unset) };
}

async function measureEach(names, options) {
  const unfit = options.url && names.find((name) => name in ON_OWN_SERVER || LOADS[name]?.withClient);
  if (unfit) throw new Error(`The workload ${unfit} starts a Baton of its own, so it cannot take --url.`);
  if (options.ceiling && !names.every((name) => CEILING_LOADS.includes(name)))
    throw new Error(`The ceiling takes only ${CEILING_LOADS.join(", ")}.`);
  exitOnSignals();
  const print = options.json ? () => {} : console.log;
  const results = {};
  print(MACHINE);
  for (const name of names) {
    const given = withDefaults(options, WORKLOADS[name].defaults);
    results[name] = await (options.ceiling ? besideCeiling(LOADS[name], given) : WORKLOADS[name](given));
    print(["", results[name].title, ...results[name].figures.map(formatSummary)].join("\n"));
  }
  // A database's or broker's URL may hold a password.
  if (options.json)
    console.log(
      JSON.stringify(
        { machine: MACHINE, options: { ...options, db: undefined, broker: undefined }, results },
        undefined,
        2,
      ),
    );
}

addNeighbours(program.enablePositionalOptions());

await program
  .name("node bench/main.js")
  .description(
    "Prints the median of each figure and its range. Baton's data goes in TMPDIR, which should be on a disk.",
  )
  .addArgument(
    new Argument("[workloads...]", "with none, Baton is compared with its peers, for docs/performance.md").choices(
      Object.keys(WORKLOADS),
    ),
  )
  .option("--url <url>", "measure a running server with Conductor's API instead of starting Baton", origin)
  .addOption(
    new Option("--db <url>", "run Baton on a temporary database, made on this PostgreSQL or MySQL server").conflicts(
      "url",
    ),
  )
  .option(
    "--size <count>",
    "of sleeping (100,000 runs), stored (a million), fork (10,000 wide), loop (round 5,000), each (100,000 items), schedules (10,000), rates (100,000 attempts), namespaces (100), messages (10,000 a round), copy and s3 (1,000 MB), run-page (10,000 attempts), run-list and lookups (a million runs)",
    count,
  )
  .option("--blobs <url>", "for s3: an s3://BUCKET/PREFIX at AWS_ENDPOINT_URL, with its keys in AWS_*")
  .option("--broker <url>", "for messages: a broker that makes topics on first use, such as kafka://127.0.0.1:9092")
  .option("--ceiling", `for ${CEILING_LOADS.join(", ")}: take turns with the ceiling, on the same kind of store`)
  .addOption(
    new Option("--only <cases...>", "for cluster: these cases, instead of tasks and delay").choices(
      Object.keys(CLUSTER_CASES),
    ),
  )
  .option("--in-flight <count>", "runs going at once", count, 64)
  .option("--warm-up <seconds>", "load before the first round; a JVM needs about 70", seconds, 5)
  .option("--seconds <seconds>", "length of a round", seconds, 5)
  .option("--rounds <count>", "rounds to measure", count, 5)
  .option("--resume", "keep the last comparison's figures, and run the stages that it did not finish")
  .addOption(new Option("--stages <names...>", "run only these stages of the comparison").choices(Object.keys(STAGES)))
  .option("--trial", "only show that the comparison's stages work, and write its tables to TMPDIR")
  .option("--json", "print one JSON document, with every sample")
  .action((names, options) => (names.length > 0 ? measureEach(names, options) : sideBySide(options)))
  .parseAsync()
  .catch((error) => program.error(error.message));
