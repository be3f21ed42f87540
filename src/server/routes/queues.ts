import * as z from "zod";
import { demandQueue, reachesQueue } from "../../access/principal.ts";
import { pausedQueues } from "../../catalog/paused-queues.ts";
import { SILENT_AFTER_MS } from "../../runtime/queues/pollers.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { TIME } from "../../service/shapes.ts";
import { timeOrNull } from "../../service/time-text.ts";
import type { Api } from "../api.ts";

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

export function queueRoutes(api: Api, runtime: Runtime): void {
  async function describe(only?: string): Promise<QueueJson[]> {
    const [backlogs] = await Promise.all([runtime.store.lines.queues(), runtime.catalog.refresh()]);
    const paused = new Set(pausedQueues(runtime.catalog));
    const polled = runtime.pollers.all(true).map(({ queue }) => queue);
    const names = only === undefined ? [...new Set([...backlogs.keys(), ...paused, ...polled])].sort() : [only];
    let atWork: Promise<Set<string>> | undefined;
    async function workersOf(name: string): Promise<QueueJson["workers"]> {
      const polls = (hasKey: boolean): boolean =>
        (runtime.pollers.last(name, hasKey)?.at ?? Number.NEGATIVE_INFINITY) > runtime.clock.now() - SILENT_AFTER_MS;
      if (polls(true)) return "polling";
      if (polls(false) && !(await runtime.store.lines.hasGuarded(name))) return "polling";
      atWork ??= runtime.store.lines.queuesAtWork();
      if ((await atWork).has(name)) return "busy";
      return polls(false) ? "keyless" : "none";
    }
    const described = names.map(async (name) => {
      const [backlog, poll] = [backlogs.get(name), runtime.pollers.last(name)];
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

  api.add(
    {
      at: "GET /v1/queues",
      needs: "read",
      summary: "Lists the queues that have work, are polled or are paused",
      answer: z.array(QUEUE),
    },
    async ({ principal }) => (await describe()).filter(({ name }) => reachesQueue(principal, name)),
  );

  for (const [verb, summary] of [
    ["pause", "Stops handing out a queue's tasks"],
    ["resume", "Hands them out again"],
  ] as const) {
    api.add(
      { at: `POST /v1/queues/${verb}`, needs: "operate", summary, body: NAMED, answer: QUEUE },
      async ({ body: { name }, by, principal }) => {
        demandQueue(principal, name);
        await runtime.setQueuePaused(name, verb === "pause", by);
        return (await describe(name))[0] as QueueJson;
      },
    );
  }
}
