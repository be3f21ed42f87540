import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { DEFAULT_LIMITS } from "../../expressions/limits.ts";
import { type Conversion, type ConvertedJob, convertCrontab } from "../../flow/crontab/convert.ts";
import { HEADER } from "../../flow/crontab/flow-text.ts";
import { listFlowFiles, readText } from "../../flow/files/flow-files.ts";
import { normalizeText } from "../../flow/read/problem.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { originOf } from "../crontab-origin.ts";
import { EXIT } from "../exit.ts";
import { table } from "../format.ts";
import { printAnswer } from "../output.ts";
import { pathWord } from "../shell-word.ts";
import type { OptionsOf } from "../usage/table.ts";

interface Imported extends Omit<ConvertedJob, "text" | "hasSecret"> {
  file: string;
  /** A file that `differs` is left as it is. */
  state: "new" | "unchanged" | "differs";
}

interface Report extends Omit<Conversion, "flows"> {
  dryRun: boolean;
  flows: Imported[];
  /** Flows of an earlier import that no line gives now. */
  leftOver: string[];
}

export async function importCrontab(file: string, options: OptionsOf<"import">): Promise<number> {
  const [folder, dryRun] = [options.to || ".", options.dryRun ?? false];
  const origin = originOf(file, options.zone);
  const source = file === "-" ? "stdin" : file;
  const text = await readText(source, DEFAULT_LIMITS, file === "-" ? 0 : undefined);
  if (text.includes("\0")) throw new Refusal("invalid", `${source} is not UTF-8 text. Save it with that encoding.`);
  const conversion = convertCrontab(text, origin);
  if (conversion.flows.length + conversion.skipped.length === 0) throw new Refusal("invalid", `${source} has no jobs.`);

  const earlier = await importedFilesIn(folder);
  const flows: Imported[] = [];
  for (const job of conversion.flows) flows.push(await save(job, folder, dryRun));
  const files = new Set(flows.map((flow) => flow.file));
  const report = { ...conversion, dryRun, flows, leftOver: earlier.filter((each) => !files.has(each)) };
  printAnswer(options, report, () => describe(report, source, folder));
  return report.skipped.length > 0 ? EXIT.failed : EXIT.succeeded;
}

async function importedFilesIn(folder: string): Promise<string[]> {
  const imported: string[] = [];
  for (const file of existsSync(folder) ? await listFlowFiles(folder) : [])
    if ((await contentOf(file)).startsWith(HEADER)) imported.push(file);
  return imported;
}

/** A file that cannot be read is not one that this command may judge or replace. */
function contentOf(file: string): Promise<string> {
  return readFile(file, "utf8").then(normalizeText, () => "");
}

async function save({ text, hasSecret, ...job }: ConvertedJob, folder: string, dryRun: boolean): Promise<Imported> {
  const file = join(folder, `${job.name}.yaml`);
  if (existsSync(file)) return { ...job, file, state: (await contentOf(file)) === text ? "unchanged" : "differs" };
  if (!dryRun) {
    await mkdir(folder, { recursive: true });
    await writeFile(file, text, { flag: "wx", mode: hasSecret ? 0o600 : 0o666 });
  }
  return { ...job, file, state: "new" };
}

function describe(report: Report, source: string, folder: string): string {
  const { flows, skipped, notes, leftOver, dryRun } = report;
  const states = { new: dryRun ? "would be written" : "written", unchanged: "unchanged", differs: "differs, kept" };
  const rows = flows.map(({ line, file, cron, zone, state }) => [String(line), file, `${cron} ${zone}`, states[state]]);
  const remarks = [
    ...skipped.map(({ line, message }) => `${source}:${line}: not converted: ${message}`),
    ...notes.map(({ line, message }) => `${source}:${line}: note: ${message}`),
    ...leftOver.map(
      (file) => `${file}: note: No line of this crontab gives it. Delete it if its job has changed or gone.`,
    ),
  ];
  if (flows.length === 0) return remarks.join("\n");
  return [table([["LINE", "FILE", "WHEN", "STATE"], ...rows]), remarks.join("\n"), advice(report, folder).join("\n")]
    .filter(Boolean)
    .join("\n\n");
}

function advice({ kind, flows }: Report, folder: string): string[] {
  const users = [...new Set(flows.flatMap(({ user }) => user ?? []))];
  return [
    flows.some(({ state }) => state === "differs") &&
      "A file that differs was edited, or its job's variables have changed. Delete it to have it written again.",
    users.length > 0
      ? `Read as a ${kind} crontab. Each flow fails unless its server or agent runs as the job's user: ${users.join(", ")}.`
      : "Read as your own crontab, with no user column. The jobs will run as the server's user.",
    `Start them with: baton serve --flows ${pathWord(folder)}`,
    "Then disable the converted lines in cron, or each job will run twice.",
  ].flatMap((line) => line || []);
}
