// Publishers and consumers that are closed after the test.
import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { onTestFinished } from "vitest";
import { brokerFor } from "../../../src/tasks/brokers/table.ts";

export const never = new AbortController().signal;
setMaxListeners(0, never);

export async function publisherTo({ url, topic }, guard?) {
  const publisher = await (await brokerFor(url).load()).publisher(url, guard, never);
  onTestFinished(() => publisher.close());
  const send = (body, more = {}, signal = never) =>
    publisher.publish({ topic, id: randomUUID(), headers: {}, body: Buffer.from(body), ...more }, signal);
  return Object.assign(publisher, { send });
}

export async function consumerOf({ url, topic, group = "tests", bookmark }, guard?, signal = never) {
  const consumer = await (await brokerFor(url).load()).consumer({ url, topic, group, bookmark }, guard, signal);
  onTestFinished(() => consumer.close());
  async function take(count: number) {
    const taken = [];
    while (taken.length < count)
      taken.push(...(await consumer.next(count - taken.length, AbortSignal.timeout(40_000))));
    return taken;
  }
  /** A FIFO queue of SQS gives no more of a key's messages until the earlier ones are acknowledged. */
  async function takeThrough(lastBody: string) {
    const taken = [];
    while (!bodies(taken).includes(lastBody)) {
      const messages = await consumer.next(10, AbortSignal.timeout(40_000));
      await consumer.acknowledge(messages);
      taken.push(...messages);
    }
    return taken;
  }
  return Object.assign(consumer, { take, takeThrough });
}

export const bodies = (messages): string[] => messages.map(({ body }) => body.toString());

/** The port after a test server's has TLS and a password. */
export function secured(
  url: string,
  { password = "only-for-tests", options = `ssl-ca=${process.env.TEST_DATABASE_CA}` } = {},
) {
  const { protocol, hostname, port } = new URL(url);
  return `${protocol.replace(":", "+tls:")}//baton:${password}@${hostname}:${Number(port) + 1}?${options}`;
}
