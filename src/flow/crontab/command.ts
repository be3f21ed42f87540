import { Refusal } from "../../runtime/refusal.ts";

export interface JobCommand {
  command: string;
  stdin?: string;
}

/** These say only when cron mails and logs. */
const CRON_OPTIONS = /^(-[nq]\s+)+/;
const TIME_FIELD = /^[*?\d][*?\d,/-]*(\s|$)/;

/** The first bare `%` ends the command. What follows is its stdin, with a line break for each further one. */
export function readCommand(written: string): JobCommand {
  const text = written.replace(CRON_OPTIONS, "");
  const end = [...text.matchAll(/\\.|%/gs)].find(([token]) => token === "%")?.index ?? text.length;
  const command = text
    .slice(0, end)
    .replace(/\\./gs, (pair) => (pair === "\\%" ? "%" : pair))
    .replace(/(?<![\\ \t])[ \t]+$/, "");
  const stdin = text.slice(end + 1).replace(/\\%|%/g, (token) => (token === "%" ? "\n" : "%"));

  if (command.trim() === "") throw new Refusal("invalid", "It has no command.");
  if (TIME_FIELD.test(command)) throw new Refusal("invalid", "It has more than cron's five time fields.");
  if (command.startsWith("-")) throw new Refusal("invalid", "Its command begins with an option, not a program.");
  if (text.replaceAll("\\\\", "").endsWith("\\"))
    throw new Refusal("invalid", "It ends in \\, but cron does not join lines. Write the job on one line.");
  return stdin === "" ? { command } : { command, stdin: stdin.endsWith("\n") ? stdin : `${stdin}\n` };
}
