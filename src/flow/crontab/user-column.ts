// A system crontab names a user before each command, and nothing in the format says that a file is one.
import { Refusal } from "../../runtime/refusal.ts";
import type { Crontab, Entry } from "./lines.ts";

/** What the host that reads a crontab knows. */
export interface Host {
  /** Undefined if there is no such user. */
  homeOf(user: string): string | undefined;
  hasProgram(name: string): boolean;
  hasFolder(path: string): boolean;
}

type Lead = "user" | "command" | "either";

const USER_AND_COMMAND = /^([A-Za-z_][\w.@-]*)\s+(\S.*)$/s;
/** An option or an operator, which begins no command. `-n` and `-q` are cron's own. */
const ARGUMENT = /^(-(?![nq]\s)|[|&;<>]|\d>)/;
/** The crontab may be another host's, where these are users although here they are programs or unknown. */
const COMMON_USER = /^(root|www-data|nobody|backup|git|mail|mysql|nginx|node|postgres|redis)$/;

export function splitUser(rest: string): { user: string; command: string } | undefined {
  const [, user, command] = USER_AND_COMMAND.exec(rest) ?? [];
  return user && command ? { user, command } : undefined;
}

/** What the first word after a job's times is. */
export function leadOf({ rest }: Entry, host: Host): Lead {
  const split = splitUser(rest);
  if (!split) return rest === "" || /^[*?\d]/.test(rest) ? "either" : "command";
  const isUser = COMMON_USER.test(split.user) || host.homeOf(split.user) !== undefined;
  if (ARGUMENT.test(split.command)) return "command";
  if (host.hasProgram(split.user)) return isUser ? "either" : "command";
  return isUser ? "user" : "either";
}

/** Goes by the jobs' first words, and refuses to guess. */
export function hasUserColumn({ entries }: Crontab, host: Host): boolean {
  const first = (lead: Lead): Entry | undefined => entries.find((entry) => leadOf(entry, host) === lead);
  const [user, command] = [first("user"), first("command")];
  const doubtful = user ?? entries.find(({ rest }) => splitUser(rest));
  if (!doubtful || Boolean(user) !== Boolean(command)) return Boolean(user);
  const word = `"${splitUser(doubtful.rest)?.user}" on line ${doubtful.line}`;
  const doubt = command ? `${word} is a user, but line ${command.line} has none` : `${word} may be a user or a program`;
  throw new Refusal(
    "invalid",
    `It is not clear whether this crontab names a user before each command: ${doubt}. Add the line "# baton: system crontab" if it does, or "# baton: user crontab" if not.`,
  );
}
