import { Command, CommanderError } from "commander";
import { Refusal } from "../runtime/refusal.ts";
import { VERSION } from "../service/version.ts";
import { EXIT } from "./exit.ts";
import { reportFailure } from "./failure.ts";
import { isOn, readSwitchVariables, runId } from "./options.ts";
import { outliveClosedPipes } from "./output.ts";
import { JSON_OUTPUT } from "./usage/shared.ts";
import { type CommandName, USAGES } from "./usage/table.ts";

/** It is given its arguments, then its options, and may give an exit code. */
type Action = (...given: never[]) => Promise<number> | Promise<void>;

/** A command's code is loaded only when it runs. */
const ACTIONS: Record<CommandName, () => Promise<Action>> = {
  init: async () => (await import("./commands/init.ts")).init,
  run: async () => (await import("./commands/run.ts")).run,
  check: async () => (await import("./commands/check.ts")).check,
  graph: async () => (await import("./commands/graph.ts")).graph,
  test: async () => (await import("./commands/test.ts")).test,
  types: async () => (await import("./commands/types.ts")).types,
  completion: async () => (await import("./commands/completion.ts")).completion,
  serve: async () => (await import("./commands/serve.ts")).serve,
  agent: async () => (await import("./commands/agent.ts")).agent,
  agents: async () => (await import("./commands/agents.ts")).agents,
  console: async () => (await import("./commands/console.ts")).consoleLink,
  mcp: async () => (await import("./commands/mcp.ts")).mcp,
  restore: async () => (await import("./commands/restore.ts")).restore,
  backup: async () => (await import("./commands/backup.ts")).backup,
  apply: async () => (await import("./commands/apply.ts")).apply,
  flows: async () => (await import("./commands/flows.ts")).flows,
  start: async () => (await import("./commands/start.ts")).start,
  runs: async () => (await import("./commands/lists.ts")).runs,
  failures: async () => (await import("./commands/lists.ts")).failures,
  show: async () => (await import("./commands/show.ts")).show,
  why: async () => (await import("./commands/why.ts")).why,
  history: async () => (await import("./commands/lists.ts")).history,
  logs: async () => (await import("./commands/logs.ts")).logs,
  files: async () => (await import("./commands/files.ts")).files,
  triggers: async () => (await import("./commands/triggers.ts")).triggers,
  backfill: async () => (await import("./commands/triggers.ts")).backfill,
  cancel: async () => (await import("./commands/step-in.ts")).cancel,
  pause: async () => (await import("./commands/step-in.ts")).pause,
  resume: async () => (await import("./commands/step-in.ts")).resume,
  migrate: async () => (await import("./commands/migrate.ts")).migrate,
  erase: async () => (await import("./commands/erase.ts")).erase,
  retry: async () => (await import("./commands/retry.ts")).retry,
  rerun: async () => (await import("./commands/start.ts")).rerun,
  acknowledge: async () => (await import("./commands/step-in.ts")).acknowledge,
  resolve: async () => (await import("./commands/step-in.ts")).resolve,
  approvals: async () => (await import("./commands/lists.ts")).approvals,
  approve: async () => (await import("./commands/step-in.ts")).approve,
  reject: async () => (await import("./commands/step-in.ts")).reject,
  signal: async () => (await import("./commands/signal.ts")).signal,
  hold: async () => (await import("./commands/hold.ts")).hold,
  release: async () => (await import("./commands/hold.ts")).release,
  queues: async () => (await import("./commands/queues.ts")).queues,
  locks: async () => (await import("./commands/locks.ts")).locks,
  namespaces: async () => (await import("./commands/namespaces.ts")).namespaces,
  keys: async () => (await import("./commands/keys.ts")).keys,
  secrets: async () => (await import("./commands/secrets.ts")).secrets,
  settings: async () => (await import("./commands/settings.ts")).settings,
  submissions: async () => (await import("./commands/submissions.ts")).submissions,
  audit: async () => (await import("./commands/lists.ts")).audit,
  import: async () => (await import("./commands/import.ts")).importFrom,
};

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
    .version(VERSION)
    .configureOutput({ outputError() {} })
    .exitOverride();
  for (const [usage, [description, ...options]] of Object.entries(USAGES)) {
    const command = program.command(usage).description(description);
    for (const each of [...options, JSON_OUTPUT]) command.addOption(each);
    // With a filter, a signal's name comes first.
    if (command.name() !== "signal")
      command.registeredArguments.find((each) => each.name() === "run")?.argParser(runId);
    command.action(async (...given: unknown[]) => {
      readSwitchVariables(command);
      const action = await ACTIONS[command.name() as CommandName]();
      exitCode = (await action(...(given as never[]))) ?? EXIT.succeeded;
    });
  }

  try {
    refuseUndecoded(args);
    await program.parseAsync(args, { from: "user" });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return EXIT.succeeded;
    // Parsing may have failed before it came to the option.
    return reportFailure(error, args.includes("--json") || isOn(process.env.BATON_JSON));
  }
}

/** Node has decoded these already, with U+FFFD in place of any byte that was not UTF-8. */
function refuseUndecoded(args: string[]): void {
  const settings = Object.entries(process.env).filter(([name]) => /^(BATON|CONDUCTOR)_/.test(name));
  const given = [...args.map((arg, index) => [`Argument ${index + 1}`, arg]), ...settings];
  const [name] = given.find(([, text]) => text?.includes("\ufffd")) ?? [];
  if (name) throw new Refusal("invalid", `${name} is not UTF-8 text. Convert it first, as with iconv.`);
}
