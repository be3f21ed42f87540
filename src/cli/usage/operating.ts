import { nonEmpty, option, wholeNumber, withoutVariable } from "../options.ts";
import { CLIENT, COUNT, FILTER, ITEM, LIMIT, STARTING, type Usages } from "./shared.ts";

const entryOrAll = (text: string): number | "all" => (text === "all" ? text : wholeNumber(1)(text));

/** Commands that save, start and read a server's flows and runs. */
export const OPERATING = {
  "apply <files...>": [
    "save flows on a server",
    option("--recursive", "also take the flows in a folder's subfolders"),
    option("--prune <set>", "mark these flows as this set, and delete those that have left it", nonEmpty),
    withoutVariable(option("-y, --yes", "delete them without asking")),
    withoutVariable(option("--dry-run", "save nothing; show each difference, and how stored runs would go with it")),
    withoutVariable(
      option("-n, --count <number>", "how many runs of each flow to play (default: 100)", wholeNumber(0, 1000)),
    ),
    ...CLIENT,
    LIMIT,
  ],
  "flows [flow]": [
    "list a server's flows, or print, delete or restore one",
    option("--delete", "delete the flow and stop its triggers; runs under way go on"),
    option("--restore <version>", "save this earlier version as the next one", wholeNumber(1)),
    ...CLIENT,
  ],
  "start <flow>": [
    "start a run on a server",
    ...STARTING,
    option("--once <key>", "give the earlier run, if the flow was started with this key before", nonEmpty),
    option("--if-version <number>", "refuse unless this is the flow's latest version", wholeNumber(1)),
    option("--wait", "wait for the run's end, and exit by its status"),
    ...CLIENT,
    LIMIT,
  ],
  runs: ["list runs, newest first", ...FILTER, COUNT, ...CLIENT],
  failures: [
    "group failed runs by flow, task and error",
    ...FILTER.filter(({ long = "" }) => !/status|since|until/.test(long)),
    option("--since <time>", "only runs that failed at or after this time, date or duration ago"),
    option("--until <time>", "only runs that failed before it"),
    option("-n, --count <number>", "how many runs at most", wholeNumber(1, 100_000)).default(100_000),
    ...CLIENT,
  ],
  "show <run> [task]": [
    "show a run and its attempts, or a task's latest attempt and its output",
    ITEM,
    option("--as-test", "print a test case that repeats the run"),
    option("--source", "print the version of the flow that the run keeps"),
    ...CLIENT,
  ],
  "why <run>": [
    "say what a run waits for or why it ended, and why it took its edges",
    option("--slow", "show the chain of attempts that decided its length, and what each waited for"),
    ...CLIENT,
  ],
  "history <run>": ["list who did what to a run, when and why", ...CLIENT],
  "logs <run> [task]": [
    "print what a run's tasks wrote",
    option("-f, --follow", "keep printing until the run ends"),
    ITEM,
    ...CLIENT,
  ],
  "files <run> [task] [path]": ["list a run's files, or write one to stdout", ITEM, ...CLIENT],
  "triggers [flow] [trigger]": [
    "list the triggers that fire by themselves, or show what one has fired and skipped",
    option("--enable", "let the trigger fire again, from now on"),
    option("--disable", "stop the trigger from firing"),
    option("--fire <entry>", 'fire an event again that reached no run, or "all" of them', entryOrAll),
    withoutVariable(option("--discard <entry>", 'delete such an event, or "all" of them', entryOrAll)),
    withoutVariable(option("--missed", "list only such events, oldest first")),
    withoutVariable(
      option("--event <entry>", "print such an event, or its bytes if they could not be read", wholeNumber(1)),
    ),
    option("-n, --count <number>", "how many entries of its record", wholeNumber(1, 1000)).default(20),
    ...CLIENT,
  ],
  "backfill <flow> <trigger>": [
    "run a schedule's past times",
    option("--from <date-or-time>", "the first, in the schedule's zone").makeOptionMandatory(),
    option("--to <date-or-time>", "the last (default: the same)"),
    option("--skip-succeeded", "leave out the times whose last run succeeded"),
    option("--dry-run", "only list the times"),
    ...CLIENT,
  ],
} satisfies Usages;
