import { DEFAULT_RATE, MAX_RATE, MIGRATION_RATE } from "../../client/matching.ts";
import { addInput, nonEmpty, option, wholeNumber, withoutVariable } from "../options.ts";
import { CLIENT, FILTER, ITEM, LIMIT, STARTING, type Usages } from "./shared.ts";

const REASON = option("--reason <text>", "why, for the record");
const DRY_RUN = option("--dry-run", "change nothing, and list what would stop, run, be undone and be freed");
const rateOption = (byDefault: number) =>
  option("--rate <runs>", "with a filter, how many a second", wholeNumber(1, MAX_RATE)).default(byDefault);
const RATE = rateOption(DEFAULT_RATE);
const YES = option("-y, --yes", "do not ask first");
/** A variable that was set for another command must not choose the runs, set the pace or answer the question. */
const BY_FILTER = [...FILTER, RATE, YES].map((shared) => withoutVariable<typeof shared>(Object.create(shared)));
const COUNT_ONLY = withoutVariable(option("--dry-run", "with a filter, change nothing, and count the runs"));
const MAP = withoutVariable(option("--map <old=new>", "say that a task was renamed; may be repeated", addInput));
const ANSWER = [
  ITEM,
  option("--comment <text>", "a comment"),
  option("--field <name=value>", "fill in a field; may be repeated", addInput),
  ...CLIENT,
];

/** Commands for a run that needs a person. */
export const STEPPING_IN = {
  "cancel [run]": [
    "cancel a run, or all that match a filter",
    option("--force", "give commands no grace, skip every undo and finally, and end all that it started"),
    REASON,
    DRY_RUN,
    ...BY_FILTER,
    ...CLIENT,
  ],
  "pause <run>": ["hold a run where it is", ...CLIENT],
  "resume <run>": ["let a paused run go on", ...CLIENT],
  "retry [run]": [
    "set an ended run going again, or all that match a filter",
    option("--from <task>", "go on from this task, not from the failure"),
    option("--failed", "run only failed items again"),
    option("--keep", "say that what ran because of the failure undid nothing"),
    withoutVariable(option("--undo", "only try again the undos that failed or were skipped")),
    withoutVariable(
      option("--latest", "first migrate it, and the called runs that it goes on in, to the latest version"),
    ),
    MAP,
    ITEM,
    option("--attempt <id>", "run only the failed item that this attempt is in, or rerun a Conductor workflow from it"),
    DRY_RUN,
    ...FILTER,
    RATE,
    YES,
    ...CLIENT,
  ],
  "rerun <run>": [
    "start a new run with a run's trigger, time and inputs",
    ...[
      ...STARTING.filter(({ long }) => long !== "--trigger"),
      option("--wait", "wait for the new run's end, and exit by its status"),
    ].map((shared) => withoutVariable<typeof shared>(Object.create(shared))),
    ...CLIENT,
    LIMIT,
  ],
  "acknowledge [run]": ["mark a failure as seen, or all that match a filter", COUNT_ONLY, ...BY_FILTER, ...CLIENT],
  "migrate [run]": [
    "move a going or failed run to another version, or all that match a filter",
    withoutVariable(option("--to <version>", "the version (default: the latest)", wholeNumber(1))),
    MAP,
    withoutVariable(option("--dry-run", "change nothing, and sort the runs by what would happen")),
    ...BY_FILTER.map((shared) => (shared.long === "--rate" ? withoutVariable(rateOption(MIGRATION_RATE)) : shared)),
    ...CLIENT,
  ],
  "erase [run]": [
    "delete an ended run and all its data for good, or all that match a filter",
    option("--dry-run", "change nothing, and say what would be erased"),
    ...BY_FILTER,
    ...CLIENT,
  ],
  "resolve <run> <task> <complete|fail|skip>": [
    "end an open task by hand, or pass over a failed item or undo",
    REASON,
    option("--result <json>", "the task's output, as a JSON object"),
    ITEM,
    ...CLIENT,
  ],
  approvals: ["list the approvals that wait for an answer", ...FILTER, ...CLIENT],
  "approve <run> [task]": ["say yes to an approval", ...ANSWER],
  "reject <run> [task]": ["say no to an approval", ...ANSWER],
  "signal [run] [name] [json]": [
    "send a signal to a run, or with a filter in place of the run, to all that match",
    withoutVariable(option("--once <key>", "pass over a run that has had this signal with this key", nonEmpty)),
    COUNT_ONLY,
    ...BY_FILTER,
    ...CLIENT,
  ],
  hold: [
    "let no attempt begin, while those under way end",
    withoutVariable(option("--flow <pattern>", "only in these flows, as in deploy_*", nonEmpty)),
    option("--whole-server", "in every namespace"),
    withoutVariable(option("--status", "change nothing, and say what is on hold")),
    ...CLIENT,
  ],
  release: [
    "end the holds, so that the runs which wait go on",
    withoutVariable(option("--flow <pattern>", "only the hold with this pattern", nonEmpty)),
    ...CLIENT,
  ],
  "queues [pause|resume] [name]": ["list the workers' queues, or pause or resume one", ...CLIENT],
  "locks [break] [name] [run]": ["list who holds and waits for locks, or break one", REASON, ...CLIENT],
} satisfies Usages;
