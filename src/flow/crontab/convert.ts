import { createHash } from "node:crypto";
import { DEFAULT_LIMITS } from "../../expressions/limits.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { loadFlow } from "../compile/load.ts";
import { readCommand } from "./command.ts";
import { CRON_SHELL, flowText, type Job } from "./flow-text.ts";
import { labelOf } from "./label.ts";
import { type Crontab, type Entry, type Remark, readCrontab } from "./lines.ts";
import { translateTimes } from "./times.ts";
import { type Host, hasUserColumn, leadOf, splitUser } from "./user-column.ts";
import { addressesIn, holdsSecret, isSecretVariable, notesOnVariable } from "./variables.ts";

/** Every cron begins with the first two. Which of the others follow depends on the system. */
const CRON_PATH = "/usr/bin:/bin:/usr/sbin:/sbin:/usr/local/bin:/usr/local/sbin";

export interface Origin {
  host: Host;
  /** The zone of the crontab's host. */
  zone: string;
  /** Whether commands must be told that zone, since it may not be the server's. */
  setsZone: boolean;
  /** Whose jobs they are, where the crontab does not say. */
  reader: { name: string; home: string };
  /** What the file's place shows: a system crontab, or the crontab of this user. */
  place?: { kind: "system" } | { kind: "user"; owner: string };
}

export interface ConvertedJob {
  line: number;
  name: string;
  cron: string;
  zone: string;
  user?: string;
  text: string;
  hasSecret: boolean;
}

export interface Conversion {
  kind: "user" | "system";
  flows: ConvertedJob[];
  skipped: Remark[];
  notes: Remark[];
}

/** Every line that is not blank, a comment or a variable ends up in `flows` or in `skipped`. */
export function convertCrontab(text: string, origin: Origin): Conversion {
  const crontab = readCrontab(text);
  const kind = crontab.declared ?? origin.place?.kind ?? (hasUserColumn(crontab, origin.host) ? "system" : "user");
  const flows: ConvertedJob[] = [];
  const skipped = [...crontab.unreadable];
  const notes = crontab.variables.flatMap((variable) =>
    notesOnVariable(variable, origin.zone).map((message) => ({ line: variable.line, message })),
  );
  const uses = new Map<string, number>();
  for (const entry of crontab.entries) {
    const { line } = entry;
    try {
      const { job, name } = readJob(entry, crontab, kind, origin);
      const use = (uses.get(name) ?? 0) + 1;
      uses.set(name, use);
      flows.push({ line, name: use === 1 ? name : `${name}-${use}`, ...flowOf(job) });
      notes.push(...notesOnJob(job, entry, crontab, kind, origin.host).map((message) => ({ line, message })));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      skipped.push({ line, message: error.message });
    }
  }
  for (const remarks of [skipped, notes]) remarks.sort((a, b) => a.line - b.line);
  return { kind, flows, skipped, notes };
}

function readJob(entry: Entry, crontab: Crontab, kind: Conversion["kind"], origin: Origin): { job: Job; name: string } {
  const { host, place, reader } = origin;
  const owner = place?.kind === "user" ? place.owner : undefined;
  const split = kind === "system" ? splitUser(entry.rest) : { user: owner, command: entry.rest };
  if (!split) throw new Refusal("invalid", "A system crontab needs a user and a command after the five time fields.");
  const { user } = split;
  // The name comes from the line alone, so no other line's coming or going changes it.
  const digest = createHash("sha256")
    .update([entry.times.toLowerCase().split(/\s+/), user, split.command.trim()].join("\n"))
    .digest();
  const cron = translateTimes(entry.times, digest.readUInt32BE(4));
  const { command, stdin } = readCommand(split.command);

  const set = new Map(crontab.variables.slice(0, entry.variablesAbove).map(({ name, value }) => [name, value]));
  const home = set.get("HOME") ?? (user ? host.homeOf(user) : reader.home);
  if (!home)
    throw new Refusal("invalid", `This host knows no home folder of ${user ?? reader.name}. Set HOME above it.`);
  const env = new Map([["SHELL", CRON_SHELL], ["PATH", CRON_PATH], ["HOME", home], ...set]);
  env.set("LOGNAME", user ?? reader.name);
  if (!env.has("USER")) env.set("USER", user ?? reader.name);
  if (origin.setsZone && !env.has("TZ")) env.set("TZ", origin.zone);
  const [zone, mailTo] = [set.get("CRON_TZ") || origin.zone, addressesIn(set.get("MAILTO") ?? "")];
  return {
    job: { description: entry.description, cron, zone, command, stdin, env, user, mailTo },
    name: `${labelOf(command)}-${digest.toString("hex", 0, 3)}`,
  };
}

function flowOf(job: Job): Omit<ConvertedJob, "line" | "name"> {
  const { cron, zone, user, command, env } = job;
  const text = flowText(job);
  const [problem] = loadFlow(text, { file: "job.yaml", limits: DEFAULT_LIMITS }).problems;
  if (problem) throw new Refusal("invalid", problem.message);
  const hasSecret = holdsSecret(command) || [...env].some(([name, value]) => isSecretVariable({ name, value }));
  return { cron, zone, user, text, hasSecret };
}

function notesOnJob(job: Job, entry: Entry, crontab: Crontab, kind: Conversion["kind"], host: Host): string[] {
  const home = job.env.get("HOME") ?? "";
  const firstWord = kind === "user" && leadOf(entry, host) !== "command" && splitUser(entry.rest)?.user;
  return [
    firstWord && `"${firstWord}" is taken as the program. If it is a user, add the line "# baton: system crontab".`,
    job.stdin && "As in cron, the command ends at the first %, and reads the rest as stdin. A literal one is \\%.",
    job.command.includes("\\\\") && "The shell is given \\\\ as cronie gives it. Debian's cron made one \\ of it.",
    holdsSecret(job.command) && "The command seems to hold a secret. Store it, and pass it in the flow's env.",
    entry.times.includes("~") && "Cron drew a time for ~ whenever it read the file. The flow keeps one.",
    job.cron.includes("+") && "As in cron, a day must match both day fields, since one begins with *.",
    !host.hasFolder(home) && `It runs in ${home}, which is not a folder on this host.`,
    entry.line === crontab.unendedLine && "No line break follows it, so cron may never have run it.",
  ].flatMap((note) => note || []);
}
