import { addInput, option, wholeNumber } from "../options.ts";
import { CLIENT, FILTER, ITEM, type Usage } from "./shared.ts";

const REASON = option("--reason <text>", "why, for the record");
const DRY_RUN = option("--dry-run", "change nothing, and list what would stop, run and be freed");
const ANSWER = [
  ITEM,
  option("--comment <text>", "a comment"),
  option("--field <name=value>", "fill in a field; may be repeated", addInput),
  ...CLIENT,
];

/** Commands for a run that needs a person. */
export const STEPPING_IN: Usage[] = [
  [
    "cancel <run>",
    "cancel a run",
    [
      option("--force", "kill its commands without their grace period, and skip every finally"),
      REASON,
      DRY_RUN,
      ...CLIENT,
    ],
    async () => (await import("../commands/step-in.ts")).cancel,
  ],
  ["pause <run>", "hold a run where it is", CLIENT, async () => (await import("../commands/step-in.ts")).pause],
  ["resume <run>", "let a paused run go on", CLIENT, async () => (await import("../commands/step-in.ts")).resume],
  [
    "retry [run]",
    "set an ended run going again, or all that match a filter",
    [
      option("--from <task>", "go on from this task, not from the failure"),
      option("--failed", "run only failed items again"),
      option("--keep", "say that what ran because of the failure undid nothing"),
      ITEM,
      option(
        "--attempt <id>",
        "run only the failed item that this attempt is in, or rerun a Conductor workflow from it",
      ),
      DRY_RUN,
      ...FILTER,
      option("--rate <runs>", "with a filter, how many a second", wholeNumber(1, 1000)).default(20),
      option("-y, --yes", "with a filter, do not ask first"),
      ...CLIENT,
    ],
    async () => (await import("../commands/retry.ts")).retry,
  ],
  [
    "resolve <run> <task> <complete|fail|skip>",
    "end an open task by hand, or pass over a failed item",
    [REASON, option("--result <json>", "the task's output, as a JSON object"), ITEM, ...CLIENT],
    async () => (await import("../commands/step-in.ts")).resolve,
  ],
  [
    "approvals",
    "list the approvals that wait for an answer",
    [...FILTER, ...CLIENT],
    async () => (await import("../commands/lists.ts")).approvals,
  ],
  [
    "approve <run> [task]",
    "say yes to an approval",
    ANSWER,
    async () => (await import("../commands/step-in.ts")).approve,
  ],
  ["reject <run> [task]", "say no to an approval", ANSWER, async () => (await import("../commands/step-in.ts")).reject],
  [
    "signal <run> <name> [json]",
    "send a run a signal",
    CLIENT,
    async () => (await import("../commands/step-in.ts")).signal,
  ],
  [
    "queues [pause|resume] [name]",
    "list the workers' queues, or pause or resume one",
    CLIENT,
    async () => (await import("../commands/queues.ts")).queues,
  ],
  [
    "locks [break] [name] [run]",
    "list who holds and waits for locks, or break one",
    [REASON, ...CLIENT],
    async () => (await import("../commands/locks.ts")).locks,
  ],
];
