import { parseAttemptId } from "../../engine/ids.ts";
import type { Attempt, Outcome, RunHead } from "../../engine/run.ts";
import type { Turn } from "../../engine/turn.ts";
import { isOverdue } from "../../engine/wake-times.ts";
import { type Json, type JsonObject, member } from "../../expressions/json.ts";
import { INPUT_SHAPE, type Input, readInputs } from "../declarations.ts";
import { about, BOOLEAN, either, mapOf, NAME, settings, TEXT } from "../shapes.ts";
import type { Verb } from "./verb.ts";

export const LOCAL_STARTER = "baton run";

/** What an approval's attempt has as its input. */
export interface ApprovalRequest {
  prompt: string;
  role?: string;
  fields: Record<string, Input>;
  notRequester: boolean;
}

export type Answer = { approved: boolean; by: string; comment: string | null; fields: JsonObject };

export function isApproval({ state }: Attempt): boolean {
  return member(state, "asks") === true;
}

/** What the attempt asks, if it is an approval that waits for its answer. */
export function approvalRequest(attempt: Attempt): ApprovalRequest | undefined {
  const { status, input, cleaning } = attempt;
  return status === "running" && !cleaning && isApproval(attempt) ? (input as unknown as ApprovalRequest) : undefined;
}

/** Why this person may not approve, if so. What cannot be checked counts against them. */
export function objection(
  { role, notRequester }: ApprovalRequest,
  { startedBy }: Pick<RunHead, "startedBy">,
  by: string,
): string | undefined {
  if (role !== undefined) return `Only the role "${role}" may approve this, and no key has a role yet.`;
  if (!notRequester) return undefined;
  if (by === startedBy) return `${by} started this run, so someone else must approve it.`;
  // A called run knows only the id of the run that called it, and `baton run` has no name for its user.
  const isUnknown = startedBy === undefined || parseAttemptId(startedBy) !== undefined || startedBy === LOCAL_STARTER;
  return isUnknown ? "It is not known which person asked for this run, so nobody may approve it." : undefined;
}

/** The first answer ends the attempt. One that comes after its time changes nothing, even if the timer has yet to fire. */
export function takeAnswer(turn: Turn, seq: number, answer: Answer): void {
  const attempt = turn.attempt(seq);
  const request = attempt && approvalRequest(attempt);
  if (!attempt || !request || isOverdue(turn, attempt)) return;
  if (!answer.approved || !objection(request, turn.head, answer.by)) turn.stop(attempt, answerOutcome(answer));
}

function answerOutcome({ approved, by, comment, fields }: Answer): Outcome {
  const output = { approved, by, comment, fields };
  // Asking again until someone agrees is what an edge is for, not `retry`.
  return approved
    ? { status: "succeeded", output }
    : { status: "failed", output, final: true, error: `Rejected by ${by}${comment ? `: ${comment}` : ""}` };
}

export const approval: Verb = {
  shape: () =>
    about(
      "Waits for a person to approve. Rejected or timed out is failed.",
      either(
        'a prompt, or a map with "prompt"',
        TEXT,
        settings(
          { prompt: about("What the person is asked.", TEXT) },
          {
            role: about("The role that may approve. No key has a role yet, so it can only be rejected.", TEXT),
            fields: about("What the person fills in, declared as inputs are.", mapOf(INPUT_SHAPE, NAME)),
            not_requester: about("Whoever started the run may not approve it.", BOOLEAN),
          },
        ),
      ),
    ),
  compile(setting, { values }) {
    const prompt = values.text(setting.main("prompt"));
    const role = setting.get("role")?.text;
    const fields = Object.fromEntries(readInputs(setting.get("fields")));
    const notRequester = setting.get("not_requester")?.value === true;
    return {
      kind: {
        prepare(turn, attempt) {
          const request: ApprovalRequest = {
            prompt: prompt(turn, attempt.token),
            fields,
            notRequester,
            ...(role && { role }),
          };
          attempt.input = request as unknown as Json;
          attempt.state = { asks: true };
        },
        enter() {},
        isProtected: true,
      },
    };
  },
};
