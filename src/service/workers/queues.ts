import * as z from "zod";
import { demandQueue, reachesQueue } from "../../access/principal.ts";
import { pausedQueues, storePause } from "../../catalog/paused-queues.ts";
import { SILENT_AFTER_MS } from "../../runtime/queues/pollers.ts";
import type { Needs } from "../needs.ts";
import { operation } from "../operation.ts";
import { NOTHING, TIME, timeOrNull } from "../shapes.ts";

const NAMED = z.strictObject({ name: z.string().min(1).max(1000) });
const QUEUE = z.object({
  name: z.string(),
  depth: z.int().describe("The attempts that a worker could claim now"),
  oldestAt: TIME.nullable(),
  lastPollAt: TIME.nullable(),
  lastWorker: z.string().nullable(),
  workers: z
    .enum(["polling", "busy", "keyless", "none"])
    .describe("Busy ones have a task and do not poll. Keyless ones poll, but what waits needs a key"),
  paused: z.boolean(),
});

export type QueueJson = z.output<typeof QUEUE>;

type Parts = Pick<Needs, "runs" | "store" | "catalog" | "clock">;

async function describe({ runs: { pollers }, store, catalog, clock }: Parts, only?: string): Promise<QueueJson[]> {
  const [backlogs] = await Promise.all([store.lines.queues(), catalog.refresh()]);
  const paused = new Set(pausedQueues(catalog));
  const polled = pollers.all(true).map(({ queue }) => queue);
  const names = only === undefined ? [...new Set([...backlogs.keys(), ...paused, ...polled])].sort() : [only];
  let atWork: Promise<Set<string>> | undefined;
  async function workersOf(name: string): Promise<QueueJson["workers"]> {
    const polls = (hasKey: boolean): boolean =>
      (pollers.last(name, hasKey)?.at ?? Number.NEGATIVE_INFINITY) > clock.now() - SILENT_AFTER_MS;
    if (polls(true)) return "polling";
    if (polls(false) && !(await store.lines.hasGuarded(name))) return "polling";
    atWork ??= store.lines.queuesAtWork();
    if ((await atWork).has(name)) return "busy";
    return polls(false) ? "keyless" : "none";
  }
  const described = names.map(async (name) => {
    const [backlog, poll] = [backlogs.get(name), pollers.last(name)];
    return {
      name,
      depth: backlog?.depth ?? 0,
      oldestAt: timeOrNull(backlog?.oldestAt),
      lastPollAt: timeOrNull(poll?.at),
      lastWorker: poll?.worker ?? null,
      workers: await workersOf(name),
      paused: paused.has(name),
    };
  });
  return Promise.all(described);
}

export const listQueues = operation(
  {
    needs: "read",
    summary: "Lists the queues that have work, are polled or are paused",
    request: NOTHING,
    answer: z.array(QUEUE),
    readsPolls: true,
  },
  async (needs: Parts, caller) => (await describe(needs)).filter(({ name }) => reachesQueue(caller, name)),
);

function pausing(summary: string, isPaused: boolean) {
  return operation(
    { needs: "operate", summary, request: NAMED, answer: QUEUE },
    async (needs: Parts, caller, { name }) => {
      demandQueue(caller, name);
      await storePause(needs.catalog, name, isPaused, caller.name);
      await needs.catalog.refresh();
      needs.runs.stirQueue(name);
      return (await describe(needs, name))[0] as QueueJson;
    },
  );
}

export const pauseQueue = pausing("Stops handing out a queue's tasks", true);
export const resumeQueue = pausing("Hands them out again", false);
