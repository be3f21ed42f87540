import { CommanderError } from "commander";
import { Refusal } from "../runtime/refusal.ts";
import { StoreUnavailable } from "../store/faults.ts";
import { EXIT } from "./exit.ts";
import { printJson, printNote } from "./output.ts";

/** Tells why a command could not do its job, and returns the exit code. */
export function reportFailure(error: unknown, asJson: boolean | undefined): number {
  const message = describeFailure(error);
  printNote(message);
  if (asJson) printJson({ error: message, problems: (error as { problems?: unknown[] }).problems ?? [] });
  const isMistake = error instanceof Refusal && ["invalid", "missing"].includes(error.code);
  return isMistake || error instanceof CommanderError ? EXIT.invalid : EXIT.failed;
}

/** Only a fault of Baton's own gets its stack. The system's and the database's errors carry a code. */
export function describeFailure(error: unknown): string {
  if (error instanceof CommanderError) return error.code === "commander.help" ? "Name a command." : error.message;
  if (!(error instanceof Error)) return String(error);
  const isExpected = error instanceof StoreUnavailable || ("code" in error && !/^ERR_/.test(String(error.code)));
  return isExpected ? error.message : (error.stack ?? error.message);
}
