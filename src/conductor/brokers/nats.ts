import {
  AckPolicy,
  type ConsumerConfig,
  type ConsumerInfo,
  DeliverPolicy,
  type JetStreamManager,
  jetstreamManager,
} from "@nats-io/jetstream";
import { nanos } from "@nats-io/transport-node";
import { unlessAborted } from "../../tasks/abortable.ts";
import { ANSWER_MS, checkSubject, connectToNats, explained } from "../../tasks/brokers/nats/connection.ts";
import { findConsumer, SETTINGS } from "../../tasks/brokers/nats/durable.ts";
import type { Guard } from "../../tasks/guard.ts";
import type { Place, Provider } from "./provider.ts";

/** Conductor makes it from its `appId` and `stack`. */
const PREFIX = "conductor_jsm_notify_test_";
const REPLICAS = 3;
const PLAIN_KEPT_MS = 7 * 86_400_000;

/** The queue group after a second colon only has Conductor's servers share the subject, as Baton's do anyway. */
function subjectIn(name: string): string {
  return name.replace(/:.*/s, "");
}

export const jsm: Provider = (name, { url, prefix = PREFIX, group = "defaultQueue" }) =>
  placeAt(url, checkSubject(prefix + subjectIn(name)), { durable: group });

/** Without a stream nothing could be confirmed or acknowledged. Plain subscribers still get each message. */
export const nats: Provider = (name, { url }) => placeAt(url, checkSubject(subjectIn(name)), { keptMs: PLAIN_KEPT_MS });

/** `durable` is Conductor's own consumer. */
function placeAt(url: string, subject: string, { durable, keptMs = 0 }: { durable?: string; keptMs?: number }): Place {
  async function withStream(
    guard: Guard | undefined,
    signal: AbortSignal,
    work?: (manager: JetStreamManager, stream: string) => Promise<void>,
  ): Promise<void> {
    const connection = await connectToNats(url, guard, signal);
    async function declare(): Promise<void> {
      const manager = await jetstreamManager(connection, { timeout: ANSWER_MS, checkAPI: false });
      const [found] = await manager.streams.names(subject).next();
      const name = found ?? subject.replaceAll(".", "_").replaceAll("*", "ANY").replaceAll(">", "ALL").toUpperCase();
      const num_replicas = connection.info?.cluster ? REPLICAS : 1;
      if (!found) await manager.streams.add({ name, subjects: [subject], num_replicas, max_age: nanos(keptMs) });
      await work?.(manager, name);
    }
    await unlessAborted(declare(), signal)
      .catch((error: unknown) => Promise.reject(explained(error, connection)))
      .finally(() => connection.close());
  }
  return {
    url,
    address: () => ({ topic: subject, headers: {} }),
    declare: withStream,
    async subscribe({ name, sinceMs }, guard, signal) {
      await withStream(guard, signal, async (manager, stream) => {
        const conductors = durable === undefined ? undefined : await findConsumer(manager, stream, durable);
        if (conductors?.push_bound)
          throw new Error(`Conductor is still reading ${subject}. Deactivate its handlers there`);
        if (await findConsumer(manager, stream, name)) return;
        const own = { ...SETTINGS, durable_name: name, filter_subject: subject, ack_policy: AckPolicy.Explicit };
        await manager.consumers.add(stream, { ...own, ...startAfter(conductors, sinceMs) });
      });
      return { url, topic: subject, group: name };
    },
  };
}

/** Conductor's consumer pushes, and cannot be made to wait for pulls. So Baton's own begins where that one stands. */
function startAfter(conductors: ConsumerInfo | undefined, sinceMs: number): Partial<ConsumerConfig> {
  if (!conductors) return { deliver_policy: DeliverPolicy.StartTime, opt_start_time: new Date(sinceMs).toISOString() };
  const { delivered, ack_floor, num_ack_pending } = conductors;
  // Until its first acknowledgement, the floor may lie before the messages that it was made too late for.
  const floor = Math.max(
    ack_floor.stream_seq,
    ack_floor.consumer_seq ? 0 : delivered.stream_seq - delivered.consumer_seq,
  );
  const done = num_ack_pending === 0 ? delivered.stream_seq : floor;
  return { deliver_policy: DeliverPolicy.StartSequence, opt_start_seq: done + 1 };
}
