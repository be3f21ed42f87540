import type { Turn } from "../../engine/turn.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { noteDone } from "../rows/actions-done.ts";
import { extraOf, type Failures, setExtra } from "../rows/extra.ts";
import { type Rerun, rerun, restart } from "./rerun.ts";
import { type FamilyCommand, followChild, resumeChild, retry, tell } from "./retry.ts";

/** Conductor's control operations. Routes check that one is allowed; here it is carried out, as one step. */
export type Command =
  | { op: "retry"; resumeChildren: boolean }
  /** The failures are read beforehand, since a newer definition may not have their tasks. */
  | { op: "restart"; failures: Failures }
  | ({ op: "rerun" } & Rerun)
  | { op: "skip"; ref: string }
  | { op: "resetCallbacks" }
  | { op: "setVariables"; variables: JsonObject }
  /** An event handler's action has changed the run. */
  | { op: "actionDone"; action: string }
  /** Overwrites how a run has failed. */
  | { op: "terminate"; reason?: string }
  | FamilyCommand;

export function control(turn: Turn, command: Command): void {
  switch (command.op) {
    case "skip":
      setExtra(turn, { skipped: [...(extraOf(turn.head).skipped ?? []), command.ref] });
      return;
    case "resetCallbacks":
      resetCallbacks(turn);
      return;
    case "setVariables":
      turn.setVars(command.variables);
      return;
    case "actionDone":
      noteDone(turn, command.action);
      return;
    case "terminate":
      Object.assign(turn.editHead(), { status: "canceled", cause: undefined, error: command.reason });
      return;
    case "resumeChild":
      resumeChild(turn);
      return;
    case "childRevived":
      if (!followChild(turn, turn.attempt(command.attempt), command.child)) return;
      break;
    case "retry":
      retry(turn, command.resumeChildren);
      break;
    case "restart":
      restart(turn, command.failures);
      break;
    case "rerun":
      rerun(turn, command);
  }
  const { parent, id } = turn.head;
  if (parent) tell(turn, parent.run, { op: "childRevived", attempt: parent.attempt, child: id });
}

function resetCallbacks(turn: Turn): void {
  for (const held of turn.allHolders()) {
    if (held.status !== "waiting" || held.queue === undefined || held.dueAt === undefined) continue;
    const attempt = turn.edit(held);
    attempt.delayMs = 0;
    turn.enter(attempt);
  }
}
