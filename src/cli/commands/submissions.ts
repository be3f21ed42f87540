import { Refusal } from "../../runtime/refusal.ts";
import { changeAsPatch } from "../../service/definitions/patch.ts";
import type { RejectionJson, SubmissionJson } from "../../service/definitions/submissions.ts";
import { Client } from "../client.ts";
import { describeForecast } from "../forecast.ts";
import { listing } from "../format.ts";
import { printAnswer, printNote } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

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
  else if (action === "show") await show(client, id, options);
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

async function show(client: Client, id: string, options: OptionsOf<"submissions">): Promise<void> {
  const submission = await client.ask("GET /v1/submissions/:id", { id });
  const { kind, name, by, current, submitted } = submission;
  // An approver can still read the text if its runs take too long to play.
  const dryRun =
    kind === "flow" && current !== ""
      ? await client
          .ask("GET /v1/submissions/:id/dry-run", { id })
          .catch((error: Error) => printNote(`Its runs were not played. ${error.message}`))
      : undefined;
  const patch = changeAsPatch(name, current, submitted, `submitted by ${by}`);
  printAnswer(options, { ...submission, dryRun }, () => (dryRun ? `${patch}\n\n${describeForecast(dryRun)}` : patch));
}
