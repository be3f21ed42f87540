import * as z from "zod";
import type { Submission } from "../../catalog/submissions.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { NOTE, TIME } from "../../service/shapes.ts";
import { timeText } from "../../service/time-text.ts";
import type { Api } from "../api.ts";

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

export type SubmissionJson = z.output<typeof SUBMISSION>;
export type RejectionJson = z.output<typeof REJECTION>;
export type SubmissionTexts = z.output<typeof WITH_TEXTS>;

function submissionJson({ id, kind, name, version, by, at, overtaken = 0 }: Submission): SubmissionJson {
  return { id, kind, name, version: version ?? null, by, at: timeText(at), overtaken };
}

export function submissionRoutes(api: Api, { catalog, submissions }: Runtime): void {
  api.add(
    {
      at: "GET /v1/submissions",
      needs: "define",
      summary: "Lists the definitions that wait for approval",
      answer: z.array(SUBMISSION),
    },
    async ({ principal }) => {
      await catalog.refresh();
      return submissions.all(principal).map(submissionJson);
    },
  );

  api.add(
    {
      at: "GET /v1/submissions/:id",
      needs: "define",
      summary: "Gives one, with the text that it would replace",
      answer: WITH_TEXTS,
    },
    async ({ param, principal }) => {
      await catalog.refresh();
      const submission = submissions.find(param("id"), principal);
      return { ...submissionJson(submission), ...(await submissions.kindOf(submission).texts(submission)) };
    },
  );

  api.add(
    {
      at: "GET /v1/rejections",
      needs: "define",
      summary: "Lists the newest 100 definitions that were rejected and not submitted again, with the reasons",
      answer: z.array(REJECTION),
    },
    async ({ principal }) => {
      await catalog.refresh();
      return submissions
        .rejections(principal)
        .map(({ at, comment = null, ...rest }) => ({ ...rest, at: timeText(at), comment }));
    },
  );

  for (const [verdict, summary] of [
    ["approve", "Lets someone else's definition run"],
    ["reject", "Discards a submitted definition"],
  ] as const) {
    api.add(
      {
        at: `POST /v1/submissions/:id/${verdict}`,
        needs: "define",
        summary,
        body: z.strictObject({
          comment: NOTE.optional(),
          overtaken: z.int().optional().describe("An approval gives 409 unless it is still this"),
        }),
        answer: SUBMISSION,
      },
      async ({ param, principal, body }) =>
        submissionJson(await submissions.decide(param("id"), verdict, principal, body)),
    );
  }
}
