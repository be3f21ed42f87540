import { type Grant, holdsRole } from "../../access/principal.ts";
import { parseAttemptId } from "../../engine/ids.ts";
import type { Evaluate, StepContext } from "../../engine/kind.ts";
import { KindState } from "../../engine/kinds/kind-state.ts";
import { waitKind } from "../../engine/kinds/wait.ts";
import type { Attempt, Outcome } from "../../engine/run.ts";
import { isOverdue } from "../../engine/wake-times.ts";
import type { Json } from "../../expressions/json.ts";
import { about, aloneOrInMap, BOOLEAN, either, mapOf, NAME, TEXT } from "../../expressions/shapes.ts";
import type { Answer } from "../commands.ts";
import { INPUT_SHAPE, type Input, readInputs } from "../values/declarations.ts";
import type { Verb } from "./verb.ts";

export const LOCAL_STARTER = "baton run";
/** Whoever can run a flow's file can also edit it, so no role is kept from them. */
export const LOCAL_USER: Grant = { name: LOCAL_STARTER, roles: ["admin"] };

/** What an approval's attempt has as its input. */
export interface ApprovalRequest {
  prompt: string;
  role?: string;
  fields: Record<string, Input>;
  /** A name also bars that person. */
  notRequester: boolean | string;
}

const APPROVAL = new KindState<{ asks?: true }>({});

export function isApproval(attempt: Attempt): boolean {
  return APPROVAL.of(attempt).asks === true;
}

/** What the attempt asks, if it is an approval that waits for its answer. */
export function approvalRequest(attempt: Attempt): ApprovalRequest | undefined {
  const { status, input, cleaning } = attempt;
  return status === "running" && !cleaning && isApproval(attempt) ? (input as unknown as ApprovalRequest) : undefined;
}

/**
 * Why this person may not approve, if so. `requester` started the run, or the one at the top of those that called it.
 * What cannot be checked counts against them.
 */
export function objection(
  { role, notRequester }: Pick<ApprovalRequest, "role" | "notRequester">,
  requester: string | undefined,
  approver: Grant,
): string | undefined {
  const { name } = approver;
  if (role !== undefined && !holdsRole(approver, role))
    return `Only the role "${role}" may approve this, and ${name} lacks it.`;
  if (notRequester === false) return undefined;
  if (name === requester) return `${name} started this run, so someone else must approve it.`;
  if (notRequester !== true && name === notRequester.toLowerCase())
    return `${name} asked for this, so someone else must approve it.`;
  // The run that called it may have been deleted, and `baton run` has no name for its user.
  const isUnknown = requester === undefined || parseAttemptId(requester) !== undefined || requester === LOCAL_STARTER;
  return isUnknown ? "It is not known which person asked for this run, so nobody may approve it." : undefined;
}

/** The first answer ends the attempt. One that comes after its time changes nothing, even if the timer has yet to fire. */
export function takeAnswer(step: StepContext, seq: number, answer: Answer): void {
  const attempt = step.attempt(seq);
  if (attempt && approvalRequest(attempt) && !isOverdue(step, attempt)) step.stop(attempt, answerOutcome(answer));
}

function answerOutcome({ approved, by, comment, fields }: Answer): Outcome {
  const output = { approved, by, comment, fields };
  // Asking again until someone agrees is what an edge is for, not `retry`.
  return approved
    ? { status: "succeeded", output }
    : { status: "failed", output, final: true, error: `Rejected by ${by}${comment ? `: ${comment}` : ""}` };
}

/** Anything but false keeps the rule on, so that a name that is missing cannot lift it. */
function barredName(evaluate: Evaluate<Json>): Evaluate<boolean | string> {
  return (step, token) => {
    const value = evaluate(step, token);
    return typeof value === "string" ? value : value !== false;
  };
}

export const approval: Verb = {
  shape: () =>
    about(
      "Waits for a person to approve. Rejected or timed out is failed.",
      aloneOrInMap(
        "a prompt",
        TEXT,
        { prompt: "What the person is asked." },
        {
          role: about("The role that may approve: one of Baton's, or a name of your own that keys are given.", TEXT),
          fields: about("What the person fills in, declared as inputs are.", mapOf(INPUT_SHAPE, NAME)),
          not_requester: about(
            "Whoever started the run may not approve it. A name bars that person too.",
            either("true, false or a name", BOOLEAN, TEXT),
          ),
        },
      ),
    ),
  compile(setting, { values }) {
    const prompt = values.text(setting.main("prompt"));
    const role = setting.get("role")?.text;
    const fields = Object.fromEntries(readInputs(setting.get("fields")));
    const barred = setting.get("not_requester");
    const notRequester: Evaluate<boolean | string> =
      typeof barred?.value === "string" ? barredName(values.json(barred)) : () => barred?.value === true;
    return {
      kind: {
        ...waitKind(),
        prepare(step, attempt) {
          const request: ApprovalRequest = {
            prompt: prompt(step, attempt.token),
            fields,
            notRequester: notRequester(step, attempt.token),
            ...(role && { role }),
          };
          step.update(attempt, { input: request as unknown as Json });
          APPROVAL.set(step, attempt, { asks: true });
        },
        isProtected: true,
      },
    };
  },
};
