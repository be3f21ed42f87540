// The commands that list runs, or what happened to them.
import { runPath } from "../../client/http.ts";
import type { AuditJson } from "../../service/audit/audit.ts";
import type { ApprovalJson } from "../../service/runs/approvals.ts";
import type { HistoryEntry } from "../../service/runs/history.ts";
import type { RunSummary } from "../../service/runs/run-json.ts";
import type { Failures } from "../../service/runs/why/failures.ts";
import type { Total } from "../../service/shapes.ts";
import { attemptName } from "../attempt-rows.ts";
import { Client, type ClientOptions } from "../client.ts";
import { age, elapsed, listing, table } from "../format.ts";
import { printAnswer, printNote } from "../output.ts";
import { type FilterOptions, filterOf } from "../run-filter.ts";

type Options = ClientOptions & FilterOptions & { count: number };

async function printNewest<Item extends { id: string }>(
  path: string,
  filter: ReturnType<typeof filterOf>,
  options: Options,
  describe: (items: Item[]) => string,
): Promise<void> {
  const client = new Client(options);
  const { items, hasMore } = await client.list<Item>(path, filter, options.count);
  printAnswer(options, items, describe);
  if (!hasMore) return;
  const { total } = await client.get<Total>(`${path}/count`, filter);
  printNote(`These are the newest ${options.count} of ${total}. Raise --count to see older ones.`);
}

export function runs(options: Options): Promise<void> {
  return printNewest<RunSummary>("/v1/runs", filterOf(options), options, (items) => {
    const rows = items.map((run) => [run.id, run.flow, run.status, run.startedAt, elapsed(run)]);
    return listing(["RUN", "FLOW", "STATUS", "STARTED", "TIME"], rows, "No runs.");
  });
}

export function audit(
  options: Options & { by?: string; action?: string; target?: string; run?: string },
): Promise<void> {
  const { by, action, target, run } = options;
  const filter = { by, action, target, run, since: filterOf(options).since };
  return printNewest<AuditJson>("/v1/audit", filter, options, (items) => {
    const rows = items.map((each) => [each.at, each.by, each.action, each.target, each.run ?? "", each.detail ?? ""]);
    return listing(["AT", "BY", "ACTION", "TARGET", "RUN", "DETAIL"], rows, "No entries.");
  });
}

export async function failures(options: Options): Promise<void> {
  const { count: limit } = options;
  const answer = await new Client(options).get<Failures>("/v1/failures", { ...filterOf(options), limit });
  const rows = answer.groups.map(({ count, flow, task, run, error }) => [String(count), flow, task ?? "", run, error]);
  printAnswer(options, answer, () => listing(["RUNS", "FLOW", "TASK", "NEWEST", "ERROR"], rows, "No failed runs."));
  if (answer.total > limit)
    printNote(`These are the newest ${limit} of ${answer.total}. Raise --count or give --until to see older ones.`);
}

export async function approvals(options: ClientOptions & FilterOptions): Promise<void> {
  const waiting = await new Client(options).get<ApprovalJson[]>("/v1/approvals", filterOf(options));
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
  const entries = await new Client(options).get<HistoryEntry[]>(`${runPath(id)}/history`);
  const rows = entries.map(({ at, by, action, task, item, note }) => {
    return [at, by ?? "", task === null ? action : `${action} ${attemptName({ task, item })}`, note ?? ""];
  });
  printAnswer(options, entries, () => table([["AT", "WHO", "DID", "NOTE"], ...rows]));
}
