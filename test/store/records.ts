import { runId } from "../../src/engine/ids.ts";
import { newAttempt, newHead, ROOT_TOKEN } from "../../src/engine/run.ts";

const LONG = "n".repeat(5000);

/** Names that a database's collation, encoding or key length could confuse with one another. */
export const HARD_NAMES = [
  ...[
    "ref",
    "Ref",
    "réf",
    "re\u0301f",
    "ref ",
    "ref\0",
    "ref\0x",
    "ref\\u0000",
    "r_f",
    "r%",
    "'; --",
    "?",
    "__proto__",
  ],
  ...["\ud800", "\udc00", "\ufffd", "😀", "😁", "漢".repeat(190), `${LONG}a`, `${LONG}b`, "1", "01", "1.0"],
];

/** Larger numbers give later ids. */
export const idOf = (number) => runId(1000 + number, number.toString(16).padStart(12, "a"));

export function head(number, fields = {}) {
  const launch = {
    dialect: "test",
    definition: "d",
    flow: "f",
    flowVersion: 1,
    trigger: "t",
    input: {},
  };
  return { ...newHead(idOf(number), launch, 1000), ...fields };
}

/** The fields of a job may be given beside the attempt's own. */
function changed(attempt, fields) {
  const { queue, executor, server, handle, ...own } = { ...attempt.job, ...fields };
  const hasJob = (queue ?? executor ?? server ?? handle) !== undefined;
  return { ...attempt, ...own, job: hasJob ? { queue, executor, server, handle } : undefined };
}

export function attempt(seq, fields = {}) {
  const place = { seq, task: `task${seq}`, token: ROOT_TOKEN, from: seq - 1, visit: 1, retries: 0 };
  return changed(newAttempt(place, 1000), fields);
}

export const queued = (seq, queue, fields = {}) => attempt(seq, { status: "queued", queue, ...fields });

/** A run's first version. */
export function created(after, attempts = [], rest = {}) {
  return {
    version: 1,
    logCount: rest.logs?.length ?? 0,
    head: { before: undefined, after },
    attempts: attempts.map((made) => ({ before: undefined, after: made })),
    forgotten: [],
    journal: [],
    logs: [],
    messages: [],
    ...rest,
  };
}

/** A later version, which changes only what `rest` says. */
export function revised(stored, version, rest = {}) {
  return { ...created(stored), version, head: { before: stored, after: stored }, ...rest };
}

export const edit = (before, fields) => ({
  before,
  after: "seq" in before ? changed(before, fields) : { ...before, ...fields },
});
export const logEntry = (text, seq = 1) => ({ attempt: seq, at: 5, stream: "stdout", text });

export async function readRun(store, number, copy) {
  return (await store.transaction((transaction) => transaction.readRunsSince(new Map([[idOf(number), copy]]))))[0];
}
