import { isCleanupScope, undoneBy } from "../../../engine/cleanup.ts";
import { type Attempt, ROOT_TOKEN } from "../../../engine/run.ts";
import type { Run } from "../../../engine/state.ts";
import { outcomeBeforeUndos } from "../../../engine/undo-state.ts";
import type { JournalEntry } from "../../../store/run-records.ts";
import { brief, counted, sentence } from "./wording.ts";

const TASKS_NAMED = 5;

/** Why a run ended as it did, to follow its name in a sentence. `child` is the called run that the cause lies in. */
export function tellEnding(run: Run, journal: JournalEntry[]): { text: string; child?: string; undos: string } {
  return { ...tellOutcome(run, journal), undos: tellUndos(run) };
}

function tellUndos(run: Run): string {
  const { id, undos, resumedAt = 0 } = run.head;
  // A retry that has succeeded has done it all again.
  const undone = undos && (run.head.status !== "succeeded" || resumedAt === 0) ? run.allAttempts() : [];
  const done = undone.filter(({ undo }) => undo?.state === "done").reverse();
  const left = undos?.error && `${sentence(brief(undos.error))} Try again with "baton retry ${id} --undo".`;
  return [done.length > 0 && `It has undone ${names(done)}.`, left].filter(Boolean).join(" ");
}

function tellOutcome(run: Run, journal: JournalEntry[]): { text: string; child?: string } {
  const [{ status, resumedAt = 0 }, { error }] = [run.head, outcomeBeforeUndos(run.head)];
  const attempts = run.allAttempts();
  const failures = lastingFailures(run);
  const reason = error ? `: ${brief(error)}` : "";
  const last = run.lastOf(ROOT_TOKEN);
  if (status === "succeeded") {
    const despite = failures.length > 0 ? `, although ${names(failures)} failed on the way` : "";
    return { text: `succeeded${last ? ` at "${last.task}"` : ""}${despite}` };
  }
  const cutShort = attempts.filter(
    (attempt) => attempt.status === "canceled" && attempt.exit === "dropped" && (attempt.endedAt ?? 0) >= resumedAt,
  );
  const where = cutShort.length > 0 ? ` while at ${names(cutShort)}` : "";
  if (status === "canceled") {
    const by = journal.findLast(({ type }) => type === "cancel")?.by;
    return { text: `was canceled${by ? ` by ${by}` : ""}${where}${reason === `: Canceled by ${by}` ? "" : reason}` };
  }
  const { culprit, earlier } = blameFor(run);
  if (!culprit) return { text: `failed${where || (last ? ` after "${last.task}"` : "")}${reason}` };
  const tries = culprit.retries > 0 ? ` after ${culprit.retries + 1} tries` : "";
  // A group's error only quotes that of its task, which is named here already.
  const cause = reason.replace(`: "${culprit.task}" failed: `, ": ").replace(/(?<!\.)\.$/, "");
  const after = earlier
    ? `. Before that, "${earlier.task}" failed${earlier.error ? `: ${brief(earlier.error)}` : ""}`
    : "";
  return {
    text: `failed at "${culprit.task}"${tries}${cause}${after}`,
    child: (earlier ?? culprit).child,
  };
}

/** The attempt at which a run failed, and the handled failure that led there. */
export function blameFor(run: Run): { culprit?: Attempt; earlier?: Attempt } {
  const last = run.lastOf(ROOT_TOKEN);
  // The failures that the run's error quotes are its cause.
  const blamed = lastingFailures(run).filter(
    ({ error, token }) => error && run.head.error?.includes(error) && !undoneBy(run, token),
  );
  const outermost = last?.status === "failed" ? last : blamed.findLast(({ exit }) => exit !== "moved");
  const culprit = outermost && innermost(outermost, blamed);
  return { culprit, earlier: culprit && handledBefore(run, culprit) };
}

function lastingFailures(run: Run): Attempt[] {
  return run.allAttempts().filter(({ status, exit }) => status === "failed" && exit !== "retried");
}

/** Goes from a container into its tasks, and from a join back to its split and into that one's branches. */
function innermost(outer: Attempt, blamed: Attempt[]): Attempt {
  const inner = blamed.find(({ seq, token, exit, error }) => {
    if (seq === outer.from) return error === outer.error && blamed.some((branch) => branch.token.split === seq);
    return exit !== "moved" && !isCleanupScope(token) && (token.parent === outer.seq || token.split === outer.seq);
  });
  const others = blamed.filter((attempt) => attempt !== outer);
  return inner ? innermost(inner, others) : outer;
}

/** The failure that an edge carried the token on from, such as the one that a `fail` task reports. */
function handledBefore(run: Run, culprit: Attempt): Attempt | undefined {
  const { parent, split } = culprit.token;
  for (let at = run.attempt(culprit.from); at && at.seq !== parent && at.seq !== split; at = run.attempt(at.from))
    if (at.status === "failed" && at.exit === "moved") return at;
  return undefined;
}

function names(attempts: Attempt[]): string {
  const tasks = [...new Set(attempts.map(({ task }) => `"${task}"`))];
  const more = tasks.length > TASKS_NAMED ? ` and ${counted(tasks.length - TASKS_NAMED, "other task")}` : "";
  return tasks.slice(0, TASKS_NAMED).join(", ") + more;
}
