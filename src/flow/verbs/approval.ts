import type { Attempt, Outcome, RunHead } from "../../engine/run.ts";
import { type Json, type JsonObject, member } from "../../expressions/json.ts";
import { INPUT_SHAPE, type Input, readInputs } from "../declarations.ts";
import { about, BOOLEAN, either, mapOf, NAME, settings, TEXT } from "../shapes.ts";
import type { Verb } from "./verb.ts";

/** What an approval's attempt has as its input. */
export interface ApprovalRequest {
  prompt: string;
  role?: string;
  fields: Record<string, Input>;
  notRequester: boolean;
}

export interface Answer {
  approved: boolean;
  by: string;
  comment?: string;
  fields: JsonObject;
}

/** What the attempt asks, if it is an approval that waits for its answer. */
export function approvalRequest({ status, state, input, cleaning }: Attempt): ApprovalRequest | undefined {
  return status === "running" && !cleaning && member(state, "asks") ? (input as unknown as ApprovalRequest) : undefined;
}

/** Why this person may not answer, if so. */
export function objection(
  { notRequester }: ApprovalRequest,
  { startedBy }: RunHead,
  { approved, by }: Answer,
): string | undefined {
  return approved && notRequester && by === startedBy
    ? `${by} started this run, so someone else must approve it.`
    : undefined;
}

export function answerOutcome({ approved, by, comment, fields }: Answer): Outcome {
  const output = { approved, by, comment: comment ?? null, fields };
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
            role: about("The role that may answer.", TEXT),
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
      },
    };
  },
};
