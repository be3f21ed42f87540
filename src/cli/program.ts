import { Command, CommanderError } from "commander";
import { Refusal } from "../runtime/refusal.ts";
import { VERSION } from "../service/version.ts";
import { EXIT } from "./exit.ts";
import { reportFailure } from "./failure.ts";
import { isOn, option, readSwitchVariables, runId } from "./options.ts";
import { outliveClosedPipes } from "./output.ts";
import { ACCESS } from "./usage/access.ts";
import { HOSTING } from "./usage/hosting.ts";
import { IMPORTING } from "./usage/importing.ts";
import { LOCAL } from "./usage/local.ts";
import { OPERATING } from "./usage/operating.ts";
import { STEPPING_IN } from "./usage/stepping-in.ts";

const COMMANDS = [...LOCAL, ...HOSTING, ...OPERATING, ...STEPPING_IN, ...ACCESS, ...IMPORTING];
const JSON_OUTPUT = option("--json", "print one JSON document on stdout, and nothing else");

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
  for (const [usage, description, options, load] of COMMANDS) {
    const command = program.command(usage).description(description);
    for (const each of [...options, JSON_OUTPUT]) command.addOption(each);
    command.registeredArguments.find((each) => each.name() === "run")?.argParser(runId);
    command.action(async (...given: unknown[]) => {
      readSwitchVariables(command);
      exitCode = (await (await load())(...(given as never[]))) ?? EXIT.succeeded;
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
