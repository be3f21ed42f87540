import { createTwoFilesPatch } from "diff";
import { Refusal } from "../../runtime/refusal.ts";
import type { RejectionJson, SubmissionJson, SubmissionTexts } from "../../service/definitions/submissions.ts";
import { Client } from "../client.ts";
import { listing } from "../format.ts";
import { printAnswer } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

/** Past this, two texts have so little in common that the whole new one is easier to read. */
const MAX_DIFF_LINES = 5000;
/** What would not show, or would reorder what does, must not hide part of a definition from its approver. */
const UNSEEN = /(?![\t\n]|\r\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

export async function submissions(
  action: string | undefined,
  id: string | undefined,
  options: OptionsOf<"submissions">,
): Promise<void> {
  if (action === "rejected" && id === undefined)
    return printAnswer(options, await new Client(options).ask("GET /v1/rejections", {}), rejectionsText);
  if (action !== undefined && (!["show", "approve", "reject"].includes(action) || !/^[\da-f]+$/.test(id ?? "")))
    throw new Refusal(
      "invalid",
      'Write "baton submissions", or after that "rejected", "show ID", "approve ID" or "reject ID".',
    );
  const client = new Client(options);
  if (id === undefined) printAnswer(options, await client.ask("GET /v1/submissions", {}), listText);
  else if (action === "show") printAnswer(options, await client.ask("GET /v1/submissions/:id", { id }), changeText);
  else {
    const { comment, overtaken } = options;
    const [step, verdict] =
      action === "approve" ? (["approve", "approved"] as const) : (["reject", "rejected"] as const);
    const decided = await client.ask(`POST /v1/submissions/:id/${step}`, { id, comment, overtaken });
    printAnswer(options, decided, ({ kind, name }) => `The ${kind} ${name} is ${verdict}.`);
  }
}

function listText(all: SubmissionJson[]): string {
  return listing(["ID", "KIND", "NAME", "BY", "AT", "OVERTAKEN"], all.map(rowOf), "Nothing waits for approval.");
}

function rowOf({ id, kind, name, version, by, at, overtaken }: SubmissionJson): string[] {
  return [id, kind, version ? `${name} ${version}` : name, by, at, String(overtaken)];
}

function rejectionsText(all: RejectionJson[]): string {
  const rows = all.map(({ kind, name, author, by, at, comment }) => [kind, name, author, by, at, comment ?? ""]);
  return listing(["KIND", "NAME", "AUTHOR", "BY", "AT", "REASON"], rows, "Nothing is rejected.");
}

function changeText({ name, by, current, submitted }: SubmissionTexts): string {
  const patch = createTwoFilesPatch(name, name, current, submitted, "running now", `submitted by ${by}`, {
    maxEditLength: MAX_DIFF_LINES,
  });
  return (patch ?? submitted)
    .trimEnd()
    .replace(UNSEEN, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}
