import { InvalidArgumentError, Option, program } from "commander";
import { audit } from "./audit.js";
import { Cluster } from "./cluster.js";
import { Load } from "./load.js";
import { BROKERS } from "./messages/brokers.js";
import { playMessages } from "./messages/play.js";
import { planFaults } from "./plan.js";

const DATABASES = ["postgres", "failover", "mysql"];
const SHOWN_PROBLEMS = 20;

function count(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("It must be a whole number above 0.");
  return Number(text);
}

async function play(database, { runs, seed }) {
  const startMs = performance.now();
  const faults = planFaults(runs, seed);
  const cluster = new Cluster(database);
  await cluster.start();
  const load = new Load(cluster);
  await load.begin();
  for (const { server, afterStarts, untilStarts } of faults) {
    load.allowStarts(untilStarts);
    await load.until(() => load.starts.size >= afterStarts);
    await (server === undefined ? cluster.crashDatabase() : cluster.crashServer(server));
  }
  await load.until(() => load.starts.size === runs);
  await load.finish();

  const { figures, problems } = await audit(load);
  cluster.stop();
  const kills = faults.filter(({ server }) => server !== undefined).length;
  const lines = {
    "servers killed": kills,
    [database === "failover" ? "failovers to a synchronous standby" : "database crashes"]: faults.length - kills,
    ...figures,
    seconds: Math.round((performance.now() - startMs) / 1000),
  };
  return { title: `${database}, seed ${seed}`, figures: lines, problems };
}

function show({ title, figures, problems }) {
  console.log(title);
  for (const [label, value] of Object.entries({ ...figures, problems: problems.length }))
    console.log(`${String(value).padStart(9)}  ${label}`);
  for (const problem of problems.slice(0, SHOWN_PROBLEMS)) console.log(problem);
  if (problems.length > 0) process.exitCode = 1;
}

// Exiting is what stops the servers and the database.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));

await program
  .name("npm run chaos --")
  .description(
    "Kills three servers, their database and brokers under load, then checks that nothing was lost or done twice.",
  )
  .addOption(
    new Option("--database <name>", "failover is PostgreSQL with a standby; default: each in turn").choices(DATABASES),
  )
  .option("--runs <count>", "runs to start on each database", count, 10_000)
  .addOption(
    new Option("--broker <name>", "sqs is an imitation; default: all at once").choices([
      ...Object.keys(BROKERS),
      "all",
    ]),
  )
  .option("--messages <count>", "messages to send through each broker", count, 10_000)
  .option("--seed <number>", "chooses what is killed, and after which start", count, 1)
  .action(async (options) => {
    // Naming only a database or a broker leaves the other half out.
    const { database, broker = database ? undefined : "all" } = options;
    for (const each of database ? [database] : options.broker ? [] : DATABASES) show(await play(each, options));
    if (broker) await playMessages(broker === "all" ? Object.keys(BROKERS) : [broker], options, show);
  })
  .parseAsync()
  .catch((error) => program.error(error.stack));
