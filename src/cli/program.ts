import { createRequire } from "node:module";
import { Command, CommanderError, type Option } from "commander";
import { DEFAULT_LIMITS } from "../expressions/limits.ts";
import { EXIT } from "./exit.ts";
import { reportFailure } from "./failure.ts";
import {
  addInput,
  addItems,
  addLabels,
  addLimits,
  DEFAULT_DATA,
  DEFAULT_PORT,
  duration,
  isOn,
  lease,
  nonEmpty,
  option,
  readSwitchVariables,
  webUrl,
  wholeNumber,
} from "./options.ts";
import { outliveClosedPipes } from "./output.ts";

const JSON_OUTPUT = option("--json", "print one JSON document on stdout, and nothing else");
const LIMIT = option("--limit <name=value>", "change a limit; may be repeated")
  .argParser(addLimits)
  .default(DEFAULT_LIMITS, "see the manual");
const STARTING = [
  option("--trigger <name>", "the trigger to fire, if not the one manual trigger"),
  option("--input <name=value>", "give an input; may be repeated").argParser(addInput),
  option("-y, --yes", "start without asking, even if the trigger has confirm: true"),
];
const MAIL = [
  option("--smtp-url <url>", "the server that mail goes through, as smtp://user:password@host:587"),
  option("--mail-from <address>", "the sender of mail"),
];
const DATA = option("--data <folder>", "holds the store and admin.key").argParser(nonEmpty).default(DEFAULT_DATA);
const CA = option("--ca <file>", "trust this certificate for an https:// server");
const LABEL = option("--label <name=value>", "a label that tasks pick agents by; may be repeated").argParser(addLabels);
const DRAIN = option("--drain <duration>", "how long running tasks get to end when it stops")
  .argParser(duration)
  .default(20_000, "20s");
const CLIENT = [
  option("--server <url>", "the server (default: the one that uses the data folder)").argParser(webUrl),
  option("--data <folder>", `where to find the key, if not in BATON_KEY (default: ${DEFAULT_DATA})`),
  CA,
];
const FILTER = [
  option("--flow <name>", "only runs of this flow"),
  option("--status <status>", "only runs with this status"),
  option("--trigger <name>", "only runs that this trigger started"),
  option("--since <time>", "only runs started at or after this time, date or duration ago"),
  option("--until <time>", "only runs started before it"),
  option("--input <name=value>", "only runs with this input; may be repeated").argParser(addInput),
  option("--text <text>", "only runs with this text in their input or output"),
];
const REASON = option("--reason <text>", "why, for the record");
const DRY_RUN = option("--dry-run", "change nothing, and list what would stop, run and be freed");
const ITEM = option("--item <index>", "which item, for a task in an each").argParser(wholeNumber(0));
const ANSWER = [
  ITEM,
  option("--comment <text>", "a comment"),
  option("--field <name=value>", "fill in a field; may be repeated").argParser(addInput),
  ...CLIENT,
];
const port = (description: string): Option => option("--port <port>", description).argParser(wholeNumber(0, 65_535));
const db = (description: string): Option => option("--db <file-or-url>", description).argParser(nonEmpty);

/** Each command's code is loaded only when it runs. It is given its arguments, then its options. */
const COMMANDS: [
  usage: string,
  description: string,
  options: Option[],
  load: () => Promise<(...given: never[]) => Promise<number>>,
][] = [
  [
    "run <file>",
    "run a flow here and now, with no server",
    [...STARTING, port("also serve workers on this port"), db("keep the run in this store"), ...MAIL, LIMIT],
    async () => (await import("./commands/run.ts")).run,
  ],
  [
    "check <files...>",
    "find the mistakes in flows, or in a folder's",
    [LIMIT],
    async () => (await import("./commands/check.ts")).check,
  ],
  ["graph <file>", "print a flow's graph as Mermaid", [LIMIT], async () => (await import("./commands/graph.ts")).graph],
  [
    "test <files...>",
    "play the cases in *.test.yaml files or folders, with mocks on a virtual clock",
    [LIMIT],
    async () => (await import("./commands/test.ts")).test,
  ],
  [
    "serve",
    "run the server",
    [
      port("the port; 0 takes a free one").default(DEFAULT_PORT),
      option("--host <address>", "the address to listen on").argParser(nonEmpty).default("127.0.0.1"),
      DATA,
      db("a SQLite file, or a postgres:// or mysql:// URL (default: baton.db in the data folder)"),
      option("--retention <duration>", "delete runs this long after their end (default: keep them)").argParser(
        duration,
      ),
      DRAIN,
      option("--agent-lease <duration>", "how long an agent may be silent before its tasks count as lost")
        .argParser(lease)
        .default(60_000, "1m"),
      option("--flows <folder>", "load the flows in a folder, and follow edits").argParser(nonEmpty),
      option("--public-url <url>", "where a proxy in front of the server is reached").argParser(webUrl),
      option("--anonymous-conductor", "let callers use Conductor's API without a key, even from other hosts"),
      option("--secrets-key <file>", "encrypts stored secrets (default on SQLite: secrets.key in the data folder)"),
      option("--tls-cert <file>", "serve HTTPS with this PEM certificate, followed by its chain"),
      option("--tls-key <file>", "the certificate's key"),
      option("--approve-definitions", "run a new version only once someone else has approved it"),
      option("--audit-retention <duration>", "delete audit entries at this age (default: keep them)").argParser(
        duration,
      ),
      option("--oidc-issuer <url>", "sign people in through this OpenID Connect provider").argParser(webUrl),
      option("--oidc-client-id <id>", "Baton's id there; its secret goes in BATON_OIDC_CLIENT_SECRET"),
      option("--oidc-role <who=role>", "give a group or a mail address a role; may be repeated").argParser(addItems),
      option("--oidc-groups-claim <name>", "the claim that lists a person's groups").default("groups"),
      option("--oidc-scope <scopes>", "what to ask the provider for").default("openid email profile"),
      ...MAIL,
      LIMIT,
    ],
    async () => (await import("./commands/serve.ts")).serve,
  ],
  [
    "agent",
    "run a server's commands on this host",
    [
      option("--server <url>", "the server").argParser(webUrl).makeOptionMandatory(),
      option("--token <token>", "enrols it, at the first start"),
      option("--name <name>", "its name (default: the token's, or the host's)"),
      LABEL,
      option("--slots <count>", "how many commands it runs at once").argParser(wholeNumber(1, 10_000)).default(32),
      option("--data <folder>", "holds its key, and a folder for each run").argParser(nonEmpty).default(".baton-agent"),
      DRAIN,
      CA,
    ],
    async () => (await import("./commands/agent.ts")).agent,
  ],
  [
    "agents [token|label|remove] [name]",
    "list the agents, make a token that enrols one, or label or remove one",
    [LABEL, option("--expires <duration>", "how long the token lasts (default: 1h)").argParser(duration), ...CLIENT],
    async () => (await import("./commands/agents.ts")).agents,
  ],
  [
    "console",
    "print a link that signs a browser in to the console, once",
    CLIENT,
    async () => (await import("./commands/console.ts")).consoleLink,
  ],
  [
    "backup <file>",
    "copy a SQLite store, also while a server uses it",
    [DATA, db("the SQLite file (default: baton.db in the data folder)")],
    async () => (await import("./commands/backup.ts")).backup,
  ],
  [
    "apply <files...>",
    "save flows on a server",
    [...CLIENT, LIMIT],
    async () => (await import("./commands/apply.ts")).apply,
  ],
  [
    "flows [flow]",
    "list a server's flows, or print one",
    CLIENT,
    async () => (await import("./commands/flows.ts")).flows,
  ],
  [
    "start <flow>",
    "start a run on a server",
    [
      ...STARTING,
      option("--once <key>", "give the earlier run, if the flow was started with this key before").argParser(nonEmpty),
      option("--wait", "wait for the run's end, and exit by its status"),
      ...CLIENT,
    ],
    async () => (await import("./commands/start.ts")).start,
  ],
  [
    "runs",
    "list runs, newest first",
    [...FILTER, option("-n, --count <number>", "how many at most").argParser(wholeNumber(1)).default(100), ...CLIENT],
    async () => (await import("./commands/runs.ts")).runs,
  ],
  [
    "failures",
    "group failed runs by flow, task and error",
    [
      ...FILTER.filter(({ long }) => long !== "--status"),
      option("-n, --count <number>", "how many runs at most").argParser(wholeNumber(1, 10_000)).default(1000),
      ...CLIENT,
    ],
    async () => (await import("./commands/failures.ts")).failures,
  ],
  [
    "show <run> [task]",
    "show a run and its attempts, or a task's latest attempt and its output",
    [
      ITEM,
      option("--as-test", "print a test case that repeats the run"),
      option("--source", "print the version of the flow that the run keeps"),
      ...CLIENT,
    ],
    async () => (await import("./commands/show.ts")).show,
  ],
  [
    "why <run>",
    "say what a run waits for or why it ended, and why it took its edges",
    CLIENT,
    async () => (await import("./commands/why.ts")).why,
  ],
  [
    "history <run>",
    "list who did what to a run, when and why",
    CLIENT,
    async () => (await import("./commands/history.ts")).history,
  ],
  [
    "logs <run> [task]",
    "print what a run's tasks wrote",
    [option("-f, --follow", "keep printing until the run ends"), ITEM, ...CLIENT],
    async () => (await import("./commands/logs.ts")).logs,
  ],
  [
    "triggers [flow] [trigger]",
    "list the triggers that fire by themselves, or show what one has fired and skipped",
    [
      option("--enable", "let the trigger fire again, from now on"),
      option("--disable", "stop the trigger from firing"),
      option("-n, --count <number>", "how many entries of its record").argParser(wholeNumber(1, 1000)).default(20),
      ...CLIENT,
    ],
    async () => (await import("./commands/triggers.ts")).triggers,
  ],
  [
    "backfill <flow> <trigger>",
    "run a schedule's past times",
    [
      option("--from <date-or-time>", "the first, in the schedule's zone").makeOptionMandatory(),
      option("--to <date-or-time>", "the last (default: the same)"),
      option("--skip-succeeded", "leave out the times whose last run succeeded"),
      option("--dry-run", "only list the times"),
      ...CLIENT,
    ],
    async () => (await import("./commands/backfill.ts")).backfill,
  ],
  [
    "cancel <run>",
    "cancel a run",
    [
      option("--force", "kill its commands without their grace period, and skip every finally"),
      REASON,
      DRY_RUN,
      ...CLIENT,
    ],
    async () => (await import("./commands/cancel.ts")).cancel,
  ],
  ["pause <run>", "hold a run where it is", CLIENT, async () => (await import("./commands/pause.ts")).pause],
  ["resume <run>", "let a paused run go on", CLIENT, async () => (await import("./commands/pause.ts")).resume],
  [
    "retry [run]",
    "set an ended run going again, or all that match a filter",
    [
      option("--from <task>", "go on from this task, not from the failure"),
      option("--failed", "run only failed items again"),
      ITEM,
      DRY_RUN,
      ...FILTER,
      option("--rate <runs>", "with a filter, how many a second").argParser(wholeNumber(1, 1000)).default(20),
      option("-y, --yes", "with a filter, do not ask first"),
      ...CLIENT,
    ],
    async () => (await import("./commands/retry.ts")).retry,
  ],
  [
    "resolve <run> <task> <complete|fail|skip>",
    "end an open task by hand, or pass over a failed item",
    [REASON, option("--result <json>", "the task's output, as a JSON object"), ITEM, ...CLIENT],
    async () => (await import("./commands/resolve.ts")).resolve,
  ],
  [
    "approvals",
    "list the approvals that wait for an answer",
    [...FILTER, ...CLIENT],
    async () => (await import("./commands/approvals.ts")).approvals,
  ],
  [
    "approve <run> [task]",
    "say yes to an approval",
    ANSWER,
    async () => (await import("./commands/approve.ts")).approve,
  ],
  ["reject <run> [task]", "say no to an approval", ANSWER, async () => (await import("./commands/approve.ts")).reject],
  [
    "signal <run> <name> [json]",
    "send a run a signal",
    CLIENT,
    async () => (await import("./commands/signal.ts")).signal,
  ],
  [
    "queues [pause|resume] [name]",
    "list the workers' queues, or pause or resume one",
    CLIENT,
    async () => (await import("./commands/queues.ts")).queues,
  ],
  [
    "locks [break] [name] [run]",
    "list who holds and waits for locks, or break one",
    [REASON, ...CLIENT],
    async () => (await import("./commands/locks.ts")).locks,
  ],
  [
    "keys [create|revoke] [name]",
    "list the keys, or make or revoke one",
    [
      option("--role <role>", "viewer, operator, author, worker or admin; may be repeated").argParser(addItems),
      option("--flow <pattern>", "limit it to these flows, as in deploy_*; may be repeated").argParser(addItems),
      option("--queue <pattern>", "limit it to these queues; may be repeated").argParser(addItems),
      option("--expires <duration>", "how long it lasts (default: until it is revoked)").argParser(duration),
      ...CLIENT,
    ],
    async () => (await import("./commands/keys.ts")).keys,
  ],
  [
    "secrets [set|delete] [name]",
    "list the secrets' names, or store one from stdin, or delete one",
    CLIENT,
    async () => (await import("./commands/secrets.ts")).secrets,
  ],
  [
    "submissions [show|approve|reject] [id]",
    "list the definitions that wait for approval, or read or decide one",
    [option("--comment <text>", "a comment, for the audit"), ...CLIENT],
    async () => (await import("./commands/submissions.ts")).submissions,
  ],
  [
    "audit",
    "list who did what, newest first",
    [
      option("--by <name>", "only what this key or person did"),
      option("--action <action>", "only this, as in run.cancel, or all of a kind, as in key"),
      option("--target <name>", "only what was done to this flow, key or the like"),
      option("--run <id>", "only what was done to this run"),
      option("--since <time>", "only at or after this time, date or duration ago"),
      option("-n, --count <number>", "how many at most").argParser(wholeNumber(1)).default(100),
      ...CLIENT,
    ],
    async () => (await import("./commands/audit.ts")).audit,
  ],
];

/** Returns the exit code. */
export async function main(args: string[]): Promise<number> {
  outliveClosedPipes();
  // `BATON_DB= baton run` is how a shell unsets a variable for one command.
  for (const [name, value] of Object.entries(process.env)) {
    if (name.startsWith("BATON_") && value === "") delete process.env[name];
  }

  let exitCode: number = EXIT.succeeded;
  const program = new Command("baton")
    .description("A durable workflow engine")
    .version(createRequire(import.meta.url)("../../package.json").version)
    .configureOutput({ outputError() {} })
    .exitOverride();
  for (const [usage, description, options, load] of COMMANDS) {
    const command = program.command(usage).description(description);
    for (const each of [...options, JSON_OUTPUT]) command.addOption(each);
    command.action(async (...given: unknown[]) => {
      readSwitchVariables(command);
      exitCode = await (await load())(...(given as never[]));
    });
  }

  try {
    await program.parseAsync(args, { from: "user" });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return EXIT.succeeded;
    // Parsing may have failed before it came to the option.
    return reportFailure(error, args.includes("--json") || isOn(process.env.BATON_JSON));
  }
}
