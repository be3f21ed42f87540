// The loop that reads a broker: it takes a page of messages, has each one stored, and only then acknowledges them.
import { RETRY_MS, RunHeld } from "../../runtime/background.ts";
import { pause } from "../../runtime/clock.ts";
import { StoreUnavailable } from "../../store/faults.ts";
import type { Consumer, Incoming, Subscription } from "../../tasks/brokers/broker.ts";
import { brokerFor } from "../../tasks/brokers/table.ts";
import type { SourceServer } from "../kind.ts";
import { Order } from "../order.ts";
import { TriggerFull } from "../room.ts";
import { subscriptionProblem } from "./subscription.ts";

/** Nothing is started while a page is acknowledged, so a larger one is faster. The client bounds its bytes. */
const MESSAGES_PER_PAGE = 1024;
/** Other work has a turn of the event loop after this many. */
const MESSAGES_AT_ONCE = 256;
/** A batch locks the ids of all that wait, so those that it has no time for would be locked in vain. */
const MESSAGES_UNDER_WAY = 512;

/**
 * Resolves once all that the message led to is on disk. It is called for many messages at once, in their order, and takes a
 * place in `order` for each event that it fires. If it rejects, the message stays in the broker.
 */
export type Handle = (message: Incoming, order: Order) => Promise<unknown>;

/** Reads until the signal fires. It waits for a store that is away. It rejects if the broker fails, and is then to be called again. */
export async function consume(
  subscription: Subscription,
  handle: Handle,
  signal: AbortSignal,
  server: SourceServer,
): Promise<void> {
  const [entry, problem] = [brokerFor(subscription.url), subscriptionProblem(subscription)];
  if (problem || !entry) throw new Error(problem?.message);
  const consumer = await (await entry.load()).consumer(subscription, await server.guard(), signal);
  try {
    server.showProblem(consumer.problem);
    await keepBookmark(consumer, server);
    // The first message goes alone. It may have to load the flow, and the others would get ahead of it.
    for (let most = 1; !signal.aborted; ) {
      const page = await consumer.next(Math.min(await server.room(signal), most), signal);
      await store(page, consumer, handle, signal, server);
      if (page.length > 0) most = MESSAGES_PER_PAGE;
    }
  } finally {
    // The error that ended the loop says more.
    await consumer.close().catch(() => {});
  }
}

async function store(
  page: Incoming[],
  consumer: Consumer,
  handle: Handle,
  signal: AbortSignal,
  server: SourceServer,
): Promise<void> {
  let [left, tried, acknowledged] = [page, page, 0];
  for (;;) {
    const errors = await handleAll(tried, handle, server);
    left = [...errors.keys(), ...left.slice(tried.length)];
    // Also when it is about to stop, since a message that has no id must not come again.
    const stored = page.slice(acknowledged, left[0] ? page.indexOf(left[0]) : page.length);
    if (stored.length > 0) await consumer.acknowledge(stored).then(() => keepBookmark(consumer, server));
    acknowledged += stored.length;
    for (const error of errors.values()) if (!isPassing(error)) throw error;
    // It keeps its connection, since a broker may drop a message that has been delivered too often.
    const [first] = errors.values() as Iterable<Error>;
    server.showProblem(first?.message ?? consumer.problem);
    if (left.length === 0) return;
    if (first) await pause(server.clock, RETRY_MS, signal);
    signal.throwIfAborted();
    tried = first ? left.slice(0, 1) : left;
  }
}

async function keepBookmark({ bookmark }: Consumer, server: SourceServer): Promise<void> {
  if (bookmark) await server.keepPosition(bookmark);
}

function isPassing(error: unknown): boolean {
  return error instanceof TriggerFull || error instanceof StoreUnavailable || error instanceof RunHeld;
}

/** Gives the errors of those that were not stored, in their order. */
async function handleAll(
  messages: Incoming[],
  handle: Handle,
  { clock }: SourceServer,
): Promise<Map<Incoming, unknown>> {
  const [order, results] = [new Order(), [] as Promise<[Incoming, unknown][]>[]];
  for (const message of messages) {
    results.push(
      handle(message, order).then(
        () => [],
        (error: unknown) => [[message, error]],
      ),
    );
    if (results.length % MESSAGES_AT_ONCE > 0) continue;
    await Promise.all(results.slice(0, MESSAGES_AT_ONCE - MESSAGES_UNDER_WAY).slice(-MESSAGES_AT_ONCE));
    await new Promise<void>((resolve) => clock.soon(resolve));
  }
  return new Map((await Promise.all(results)).flat());
}
