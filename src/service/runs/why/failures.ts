import { LRUCache } from "lru-cache";
import * as z from "zod";
import { groupBy } from "../../../expressions/group-by.ts";
import { shown } from "../../../runtime/sealing/shown.ts";
import type { RunSnapshot } from "../../../runtime/snapshot.ts";
import type { RunRevision } from "../../../store/search.ts";
import type { Needs } from "../../needs.ts";
import { operation } from "../../operation.ts";
import { countUpTo } from "../../request.ts";
import { MASKED, TIME, timeText } from "../../shapes.ts";
import { conditionOf, RUN_FILTER } from "../filter.ts";
import { blameFor } from "./ending.ts";
import { kindOf } from "./error-kinds.ts";

const GROUP = z.object({
  flow: z.string(),
  task: z.string().nullable().describe("Whose failure led to the end. Null if no task is to blame"),
  node: z.string().optional().describe("That task's id in the diagram"),
  error: z.string().describe("That of the run that failed last"),
  count: z.int(),
  run: z.string().describe("The one that failed last"),
  startedAt: TIME,
  endedAt: TIME,
  masked: MASKED,
});
const MAX_GROUPED = 100_000;
const MAX_KEPT_CHARACTERS = 16_000_000;
const CHARACTERS_BESIDE_ERROR = 300;
const LOADED_AT_ONCE = 50;
/** An order's number can look like a code. Unlike a code, it is another each time. */
const MAX_LONE_CODES = 10;
const QUERY = RUN_FILTER.omit({ status: true, endedSince: true, endedUntil: true }).extend({
  since: RUN_FILTER.shape.since.describe("Failed at or after"),
  until: RUN_FILTER.shape.until.describe("Failed before"),
  acknowledged: RUN_FILTER.shape.acknowledged
    .default(false)
    .describe("Takes those that have been, in place of the others"),
  limit: countUpTo(MAX_GROUPED).default(MAX_GROUPED),
});
const FAILURES = z.object({
  total: z.int().describe("How many failed runs match, of which the last `limit` to fail are grouped"),
  groups: z.array(GROUP).describe("The largest first"),
});

export type Failures = z.output<typeof FAILURES>;

/** Each server keeps what it has read. */
const caches = new WeakMap<object, FailureGroups>();

export const groupFailures = operation(
  { needs: "read", summary: "Groups failed runs by flow, task and error", request: QUERY, answer: FAILURES },
  async (parts, caller, { since, until, limit, ...filter }) => {
    const where = conditionOf({ ...filter, status: "failed", endedSince: since, endedUntil: until }, caller);
    const { total, hits } = await parts.store.search.lastEnded(where, limit);
    const groups = caches.get(parts.server) ?? new FailureGroups();
    caches.set(parts.server, groups);
    return { total, groups: await groups.of(parts, hits) };
  },
);

type Group = z.output<typeof GROUP>;
type Kind = ReturnType<typeof kindOf>;

/** Only a whole run tells which task is to blame, so what each told is kept for the next look. */
class FailureGroups {
  private readonly kinds = new LRUCache<string, Kind>({ maxSize: 2 * MAX_GROUPED, sizeCalculation: () => 1 });
  private readonly examples = new LRUCache<string, Group>({
    maxSize: MAX_KEPT_CHARACTERS,
    sizeCalculation: ({ error }) => error.length + CHARACTERS_BESIDE_ERROR,
  });

  /** Takes the latest failure first, and gives the largest group first. */
  async of(parts: Needs, runs: RunRevision[]): Promise<Group[]> {
    const kinds = await this.recall(parts, runs, this.kinds, ({ flow, task, error }) => kindOf([flow, task], error));
    const failures = runs.flatMap((run) => {
      const kind = kinds.get(run);
      return kind ? { run, ...kind } : [];
    });
    const groups = [...groupBy(failures, ({ wording }) => wording).values()].flatMap((alike) => {
      const byCodes = [...groupBy(alike, ({ codes }) => codes).values()];
      const lone = byCodes.filter(({ length }) => length === 1).flat();
      return lone.length > MAX_LONE_CODES ? [...byCodes.filter(({ length }) => length > 1), lone] : byCodes;
    });
    const counts = new Map(groups.flatMap((group) => (group[0] ? [[group[0].run, group.length]] : [])));
    const examples = await this.recall(parts, [...counts.keys()], this.examples, (group) => group);
    return [...examples]
      .map(([run, group]) => ({ ...group, count: counts.get(run) ?? 1 }))
      .sort((a, b) => b.count - a.count || b.endedAt.localeCompare(a.endedAt));
  }

  /** Leaves out the runs that have been retried or deleted since they were found. */
  private async recall<T extends object>(
    parts: Needs,
    runs: RunRevision[],
    cache: LRUCache<string, T>,
    read: (group: Group) => T,
  ): Promise<Map<RunRevision, T>> {
    const found = new Map<RunRevision, T>();
    const recallOne = async (run: RunRevision): Promise<void> => {
      const key = `${run.id} ${run.version}`;
      const view = (live: RunSnapshot): T | undefined =>
        live.run.head.status === "failed" ? read(groupOf(parts, live)) : undefined;
      const value = cache.get(key) ?? (await parts.runs.readRun(run.id, view));
      if (!value) return;
      cache.set(key, value);
      found.set(run, value);
    };
    for (let at = 0; at < runs.length; at += LOADED_AT_ONCE)
      await Promise.all(runs.slice(at, at + LOADED_AT_ONCE).map(recallOne));
    return found;
  }
}

function groupOf({ definitions }: Needs, live: RunSnapshot): Group {
  const { id, flow, dialect, error, createdAt, endedAt = createdAt } = live.run.head;
  const { culprit, earlier = culprit } = blameFor(live.run);
  return shown(live.run.head, {
    flow,
    task: earlier?.task ?? null,
    node: earlier && definitions.dialect(dialect).nodeIdOf?.(live, earlier),
    error: earlier?.error ?? error ?? "",
    count: 1,
    run: id,
    startedAt: timeText(createdAt),
    endedAt: timeText(endedAt),
  });
}
