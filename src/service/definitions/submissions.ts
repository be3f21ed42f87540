import * as z from "zod";
import { type Principal, reaches } from "../../access/principal.ts";
import { rejectionsIn } from "../../catalog/rejections.ts";
import type { Submission, Submissions } from "../../catalog/submissions.ts";
import { demandUnchanged, Refusal } from "../../runtime/refusal.ts";
import type { Needs } from "../needs.ts";
import { operation } from "../operation.ts";
import { NOTE, NOTHING, TIME, timeText } from "../shapes.ts";

const SUBMISSION = z.object({
  id: z.string(),
  kind: z.string(),
  name: z.string(),
  version: z.int().nullable().describe("Null for a flow, which gets its version when it is approved"),
  by: z.string(),
  at: TIME,
  overtaken: z.int().describe("How many by other authors, for the same thing, have been approved while it waited"),
});
const WITH_TEXTS = SUBMISSION.extend({ current: z.string().describe("Empty if it is new"), submitted: z.string() });
const REJECTION = SUBMISSION.pick({ id: true, kind: true, name: true, by: true, at: true }).extend({
  author: z.string().describe("Who submitted it"),
  comment: z.string().nullable(),
});
const DECISION = z.strictObject({
  id: z.string(),
  comment: NOTE.optional(),
  overtaken: z.int().optional().describe("An approval gives 409 unless it is still this"),
});

export type SubmissionJson = z.output<typeof SUBMISSION>;
export type RejectionJson = z.output<typeof REJECTION>;
export type SubmissionTexts = z.output<typeof WITH_TEXTS>;

function submissionJson({ id, kind, name, version, by, at, overtaken = 0 }: Submission): SubmissionJson {
  return { id, kind, name, version: version ?? null, by, at: timeText(at), overtaken };
}

function isWithinReach(
  { kinds }: Submissions,
  caller: Principal,
  { kind, name }: { kind: string; name: string },
): boolean {
  return kinds.get(kind)?.ignoresFlows ? !caller.flows : reaches(caller, "flows", name);
}

export function findSubmission(submissions: Submissions, caller: Principal, id: string): Submission {
  const found = submissions.all().find((each) => each.id === id && isWithinReach(submissions, caller, each));
  if (!found) throw new Refusal("missing", `No submission has the id "${id}". It may have been decided or replaced.`);
  return found;
}

export const listSubmissions = operation(
  {
    needs: "define",
    summary: "Lists the definitions that wait for approval",
    request: NOTHING,
    answer: z.array(SUBMISSION),
  },
  async ({ catalog, submissions }, caller) => {
    await catalog.refresh();
    return submissions
      .all()
      .filter((each) => isWithinReach(submissions, caller, each))
      .map(submissionJson);
  },
);

export const getSubmission = operation(
  {
    needs: "define",
    summary: "Gives one, with the text that it would replace",
    request: DECISION.pick({ id: true }),
    answer: WITH_TEXTS,
  },
  async ({ catalog, submissions }, caller, { id }) => {
    await catalog.refresh();
    const submission = findSubmission(submissions, caller, id);
    return { ...submissionJson(submission), ...(await submissions.kindOf(submission).texts(submission)) };
  },
);

export const listRejections = operation(
  {
    needs: "define",
    summary: "Lists the newest 100 definitions that were rejected and not submitted again, with the reasons",
    request: NOTHING,
    answer: z.array(REJECTION),
  },
  async ({ catalog, submissions }, caller) => {
    await catalog.refresh();
    return rejectionsIn(catalog)
      .filter((each) => isWithinReach(submissions, caller, each))
      .map(({ at, comment = null, ...rest }) => ({ ...rest, at: timeText(at), comment }));
  },
);

export const approveSubmission = operation(
  { needs: "define", summary: "Lets someone else's definition run", request: DECISION, answer: SUBMISSION },
  (needs, caller, request) => decide(needs, caller, request, "approve"),
);

/** An author may reject their own. */
export const rejectSubmission = operation(
  { needs: "define", summary: "Discards a submitted definition", request: DECISION, answer: SUBMISSION },
  (needs, caller, request) => decide(needs, caller, request, "reject"),
);

async function decide(
  { catalog, submissions }: Needs,
  caller: Principal,
  { id, comment, overtaken }: z.output<typeof DECISION>,
  verdict: "approve" | "reject",
): Promise<SubmissionJson> {
  const decided = await catalog.edit((editor) => {
    const submission = findSubmission(submissions, caller, id);
    const { kind, name, by } = submission;
    if (verdict === "approve") {
      if (by === caller.name) throw new Refusal("forbidden", `${by} submitted this, so someone else must approve it.`);
      demandUnchanged(overtaken, submission.overtaken ?? 0, `Another change to "${name}" has been approved meanwhile.`);
      submissions.approve(editor, submission);
    } else submissions.reject(editor, submission, caller.name, comment);
    const detail = `${id} by ${by}${comment ? `: ${comment}` : ""}`;
    editor.audit({ by: caller.name, action: `${kind}.${verdict}`, target: name, detail });
    return submission;
  });
  submissions.kinds.get(decided.kind)?.enacted?.();
  return submissionJson(decided);
}
