import { parseAttemptId } from "../../engine/ids.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { verified } from "../../store/blobs/content.ts";
import { innerPath } from "../../tasks/files/reference.ts";
import { attemptName, attemptsNamed } from "../attempt-rows.ts";
import { Client } from "../client.ts";
import { listing } from "../format.ts";
import { hasReader, printAnswer, write } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

export async function files(
  id: string,
  task: string | undefined,
  path: string | undefined,
  options: OptionsOf<"files">,
): Promise<void> {
  const client = new Client(options);
  const isMeant = attemptsNamed(task, options.item);
  const all = (await client.ask("GET /v1/runs/:id/files", { id })).filter((file) =>
    isMeant({ ...file, id: file.attempt }),
  );
  if (path === undefined) {
    const rows = all.map((file) => [attemptName(file), file.path, String(file.bytes)]);
    return printAnswer(options, all, () => listing(["TASK", "PATH", "BYTES"], rows, "No files."));
  }
  const matches = all.filter((file) => file.path === innerPath(path));
  const found = matches.at(-1);
  if (!found)
    throw new Refusal("missing", `"${task}" has kept no file "${path}". "baton files ${id}" lists the run's files.`);
  if (matches.some(({ item }) => item !== found.item))
    throw new Refusal("invalid", `Several items of "${task}" have kept "${path}". Choose one with --item.`);
  if (options.json) return printAnswer(options, found, String);
  const route = `/v1/runs/${parseAttemptId(found.attempt)?.run}/files/${found.sha256}`;
  for await (const chunk of verified(client.download(route), found.sha256)) {
    await write(process.stdout, chunk);
    if (!hasReader()) break;
  }
}
