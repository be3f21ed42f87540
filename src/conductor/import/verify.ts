import { type Json, member } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { scriptExecutors } from "../executors/scripts.ts";
import { javaText } from "../paths/java-text.ts";
import { Invalid } from "../schemas/invalid.ts";
import { workflowDefShape } from "../schemas/shapes.ts";
import { PATHS } from "./inventory.ts";
import type { OldServer } from "./old-server.ts";
import type { Comparison } from "./replay/compare.ts";
import { END_STATUSES, readRecording } from "./replay/recording.ts";
import { replay, type Stage } from "./replay/replay.ts";

const PAGE_SIZE = 100;

export interface Selection {
  /** How many of each workflow's newest runs. */
  count: number;
  workflows?: string[];
  /** With these, nothing is searched for. */
  ids?: string[];
}

export type Verified = { id: string; workflow?: string; isUnreadable?: boolean } & Comparison;

export interface Verification {
  runs: Verified[];
  /** The workflows that were searched for, and of which no run was replayed. */
  untested: string[];
}

/** Replays the old server's finished runs. `onRun` is told of each as it is done. */
export async function verify(
  server: OldServer,
  selection: Selection,
  limits: Limits,
  onRun: (run: Verified) => void = () => {},
): Promise<Verification> {
  const workflows = (await server.demandList(PATHS.workflow))
    .flatMap((json) => workflowDefShape.safeParse(json).data ?? [])
    .sort((a, b) => a.version - b.version);
  const names = selection.ids ? [] : (selection.workflows ?? [...new Set(workflows.map(({ name }) => name))].sort());
  const ids = selection.ids ?? (await findRuns(server, selection, names));
  const variables = (await server.list("/environment")) ?? [];
  const env = Object.fromEntries(
    variables.map((each) => [javaText(member(each, "name")), member(each, "value") ?? null]),
  );
  const executors = new Map(Object.entries(scriptExecutors(limits)));
  const runs: Verified[] = [];
  try {
    for (const id of new Set(ids)) {
      const run = await verifyRun(server, id, { limits, env, workflows, executors });
      runs.push(run);
      onRun(run);
    }
  } finally {
    await Promise.all([...executors.values()].map((executor) => executor.close?.()));
  }
  const tested = new Set(runs.filter(({ result }) => result !== "skipped").map(({ workflow }) => workflow));
  return { runs, untested: names.filter((name) => !tested.has(name)) };
}

/** One run that is the same does not vouch for those that the server failed to give, or that were asked for by name. */
export function hasPassed({ runs, untested }: Verification, { workflows, ids }: Selection): boolean {
  const isFault = ({ result, isUnreadable }: Verified): boolean =>
    result === "differs" || (result === "skipped" && (isUnreadable || ids !== undefined));
  return runs.some(({ result }) => result === "same") && !runs.some(isFault) && !(workflows && untested.length > 0);
}

async function verifyRun(server: OldServer, id: string, stage: Stage): Promise<Verified> {
  let workflow: string | undefined;
  try {
    const json = await server.get(`/workflow/${encodeURIComponent(id)}`, { includeTasks: "true" });
    if (json === undefined) return { id, result: "skipped", reason: "Conductor does not have it" };
    const run = readRecording(json);
    workflow = run.workflowDefinition.name;
    return { id, workflow, ...(await replay(run, stage)) };
  } catch (error) {
    if (!(error instanceof Invalid || (error instanceof Refusal && error.code === "conflict"))) throw error;
    return { id, workflow, isUnreadable: true, result: "skipped", reason: `It cannot be read: ${error.message}` };
  }
}

async function findRuns(server: OldServer, { count, workflows }: Selection, names: string[]): Promise<string[]> {
  // The newest of all include runs whose definition came with their start.
  const ids = workflows ? [] : await search(server, undefined, count);
  for (const name of workflows || ids.length > 0 ? names : []) ids.push(...(await search(server, name, count)));
  if (ids.length > 0) return ids;
  throw new Refusal(
    "missing",
    `Conductor's search finds no finished runs${workflows ? ` of ${workflows.join(", ")}` : ""}. If it has some, its index is off (conductor.indexing.enabled): take their ids from your clients or its database, and name them with --id.`,
  );
}

async function search(server: OldServer, name: string | undefined, count: number): Promise<string[]> {
  const clauses = [`status IN (${END_STATUSES.join(",")})`];
  if (name !== undefined) clauses.push(`workflowType=${JSON.stringify(name)}`);
  const found: Json[] = [];
  while (found.length < count) {
    const size = Math.min(PAGE_SIZE, count - found.length);
    const query = { query: clauses.join(" AND "), sort: "startTime:DESC", start: `${found.length}`, size: `${size}` };
    const answer = await server.get("/workflow/search", query).catch((error: unknown) => {
      if (!(error instanceof Refusal) || error.code !== "conflict") throw error;
      // Its grammar cannot hold every name. Such a workflow is listed as untested.
      if (name !== undefined) return undefined;
      throw new Refusal("conflict", `${error.message}\nIf its index is off, name runs with --id.`);
    });
    const page = member(answer, "results");
    if (Array.isArray(page)) found.push(...page.slice(0, size));
    if (!Array.isArray(page) || page.length < size) break;
  }
  return found.map((hit) => javaText(member(hit, "workflowId")));
}
