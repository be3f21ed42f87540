import type { Internals } from "./internals.ts";
import { type Attempt, ROOT_TOKEN } from "./run.ts";
import { CALLED_RUN, errorBefore, undosIn, undoTaskOf } from "./undo-state.ts";

/** Has the error of a run that has ended name the undos that are left, once for each task however many items ran it. */
export function nameUndosLeft(turn: Internals): void {
  const { undos, error, status } = turn.head;
  if (!undos) return;
  const texts = new Map<string, string>();
  const skipped = status === "succeeded" ? [] : undosIn(turn, ROOT_TOKEN);
  for (const attempt of [...undosIn(turn, "failed"), ...skipped])
    for (const [task, text] of failuresOf(turn, attempt)) texts.set(`${attempt.task} ${task}`, text);
  const left = [...new Set(texts.values())].join("; ") || undefined;
  if (left === undos.error) return;
  const head = turn.editHead();
  head.undos = { ...undos, error: left };
  head.error = [errorBefore(error, undos.error), left].filter(Boolean).join("; ") || undefined;
}

export function inRunOf({ task }: Attempt): string {
  return `(in the run that "${task}" called)`;
}

function* failuresOf(turn: Internals, attempt: Attempt): Generator<[task: string, text: string]> {
  const { work, called, state } = attempt.undo ?? {};
  const isOwnDue = work !== undefined && (state !== "owed" || turn.head.status !== "succeeded");
  // A run whose definition cannot be read does not know the tasks.
  const names = isOwnDue ? (turn.nodeOf(attempt).undo?.tasks.map(({ name }) => name) ?? [""]) : [];
  const asking = undoTaskOf(turn, attempt, CALLED_RUN);
  const isErased = asking?.status === "failed" && asking.child === undefined;
  if (called?.error !== undefined && !isErased) yield [CALLED_RUN, `${called.error} ${inRunOf(attempt)}`];
  else if (called) names.push(CALLED_RUN);
  for (const name of names) {
    const { status, error } = undoTaskOf(turn, attempt, name) ?? {};
    const subject = `The undo${name === CALLED_RUN ? "" : ` "${name}"`} of "${attempt.task}"`;
    if (status === "failed") yield [name, `${subject} failed: ${error}`];
    else if (status !== "succeeded") yield ["", `The undo of "${attempt.task}" was skipped`];
  }
}
