import { moment } from "../../client/moment.ts";
import { readNewest } from "../../client/pages.ts";
import type { AuditJson } from "../../service/audit/audit.ts";
import type { RunSummary } from "../../service/runs/run-json.ts";
import type { Total } from "../../service/shapes.ts";
import { attemptName } from "../attempt-rows.ts";
import { Client, type ClientOptions } from "../client.ts";
import { age, elapsed, listing, table } from "../format.ts";
import { printAnswer, printNote } from "../output.ts";
import { filterOf } from "../run-filter.ts";
import type { OptionsOf } from "../usage/table.ts";

async function printNewest<Item extends { id: string }>(
  options: ClientOptions & { count: number },
  readPage: (page: { limit: number; before?: string }) => Promise<Item[]>,
  countAll: () => Promise<Total>,
  describe: (items: Item[]) => string,
): Promise<void> {
  const { count } = options;
  // One more than was asked for shows whether any are left out.
  const found = await readNewest(readPage, count + 1);
  printAnswer(options, found.slice(0, count), describe);
  if (found.length > count)
    printNote(`These are the newest ${count} of ${(await countAll()).total}. Raise --count to see older ones.`);
}

export function runs(options: OptionsOf<"runs">): Promise<void> {
  const [client, filter] = [new Client(options), filterOf(options)];
  return printNewest(
    options,
    (page) => client.ask("GET /v1/runs", { ...filter, ...page }),
    () => client.ask("GET /v1/runs/count", filter),
    describeRuns,
  );
}

function describeRuns(runs: RunSummary[]): string {
  const ifDated = (cell: string | null): string[] => (runs.some(({ date }) => date) ? [cell ?? ""] : []);
  const ifKeyed = (cell = ""): string[] => (runs.some(({ key }) => key) ? [cell] : []);
  const rows = runs.map((run) => [
    run.id,
    run.flow,
    ...ifKeyed(run.key),
    ...ifDated(run.date),
    run.status,
    run.startedAt,
    elapsed(run),
  ]);
  return listing(["RUN", "FLOW", ...ifKeyed("KEY"), ...ifDated("DATE"), "STATUS", "STARTED", "TIME"], rows, "No runs.");
}

export function audit(options: OptionsOf<"audit">): Promise<void> {
  const { by, action, target, run } = options;
  const [client, filter] = [new Client(options), { by, action, target, run, since: moment(options.since) }];
  const who = (it: AuditJson): string => (it.via ? `${it.by} via ${it.via}` : it.by);
  const rowOf = (it: AuditJson): string[] => [it.at, who(it), it.action, it.target, it.run ?? "", it.detail ?? ""];
  return printNewest(
    options,
    (page) => client.ask("GET /v1/audit", { ...filter, ...page }),
    () => client.ask("GET /v1/audit/count", filter),
    (items) => listing(["AT", "BY", "ACTION", "TARGET", "RUN", "DETAIL"], items.map(rowOf), "No entries."),
  );
}

export async function failures(options: OptionsOf<"failures">): Promise<void> {
  const { count: limit } = options;
  const answer = await new Client(options).ask("GET /v1/failures", { ...filterOf(options), limit });
  const rows = answer.groups.map(({ count, flow, task, run, error }) => [String(count), flow, task ?? "", run, error]);
  printAnswer(options, answer, () => listing(["RUNS", "FLOW", "TASK", "NEWEST", "ERROR"], rows, "No failed runs."));
  if (answer.total > limit)
    printNote(`These are the newest ${limit} of ${answer.total}. Raise --count or give --until to see older ones.`);
}

export async function approvals(options: OptionsOf<"approvals">): Promise<void> {
  const waiting = await new Client(options).ask("GET /v1/approvals", filterOf(options));
  const rows = waiting.map((each) => [
    each.run,
    each.flow,
    attemptName(each),
    age(each.since),
    each.expiresAt ?? "never",
    each.prompt,
  ]);
  const heading = ["RUN", "FLOW", "TASK", "WAITED", "EXPIRES", "ASKS"];
  printAnswer(options, waiting, () => listing(heading, rows, "No approval is waiting."));
}

export async function history(id: string, options: ClientOptions): Promise<void> {
  const entries = await new Client(options).ask("GET /v1/runs/:id/history", { id });
  const rows = entries.map(({ at, by, action, task, item, note }) => {
    return [at, by ?? "", task === null ? action : `${action} ${attemptName({ task, item })}`, note ?? ""];
  });
  printAnswer(options, entries, () => table([["AT", "WHO", "DID", "NOTE"], ...rows]));
}
