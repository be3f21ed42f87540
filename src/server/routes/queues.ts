import * as z from "zod";
import { pausedQueues } from "../../runtime/paused-queues.ts";
import { demandQueue, reachesQueue } from "../../runtime/principal.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Api } from "../api.ts";
import { TIME } from "../shapes.ts";
import { timeOrNull } from "../time-text.ts";

const NAMED = z.strictObject({ name: z.string().min(1).max(1000) });
const QUEUE = z.object({
  name: z.string(),
  depth: z.int().describe("The attempts that a worker could claim now"),
  oldestAt: TIME.nullable(),
  lastPollAt: TIME.nullable(),
  lastWorker: z.string().nullable(),
  paused: z.boolean(),
});

export type QueueJson = z.output<typeof QUEUE>;

export function queueRoutes(api: Api, runtime: Runtime): void {
  async function describe(only?: string): Promise<QueueJson[]> {
    const [backlogs] = await Promise.all([runtime.store.lines.queues(), runtime.catalog.refresh()]);
    const paused = new Set(pausedQueues(runtime.catalog));
    const polled = runtime.pollers.all(true).map(({ queue }) => queue);
    const names = only === undefined ? [...new Set([...backlogs.keys(), ...paused, ...polled])].sort() : [only];
    return names.map((name) => {
      const [backlog, poll] = [backlogs.get(name), runtime.pollers.last(name)];
      return {
        name,
        depth: backlog?.depth ?? 0,
        oldestAt: timeOrNull(backlog?.oldestAt),
        lastPollAt: timeOrNull(poll?.at),
        lastWorker: poll?.worker ?? null,
        paused: paused.has(name),
      };
    });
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
