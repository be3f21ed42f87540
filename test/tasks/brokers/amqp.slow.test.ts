import { expect, test } from "vitest";
import { MessageRefused, NotSent } from "../../../src/tasks/brokers/broker.ts";
import { describeBrokers } from "../../support/brokers.ts";
import { bodies, consumerOf, never, publisherTo } from "./clients.ts";
import { freshName, rabbitQueue } from "./places.ts";
import { relayTo } from "./relay.ts";

const QUORUM = { "x-queue-type": "quorum" };
/** The frame connection.blocked. */
const BLOCKED = "\x01\0\0\0\0\0\x12\0\x0a\0\x3c\x0dlow on memory\xce";

describeBrokers(["RabbitMQ"], (_name, url) => {
  test("a message is persistent, and has its id and content type as properties", async () => {
    const queue = await rabbitQueue(url);
    const headers = { "Content-Type": "text/csv", "reply-to": "answers", n: "1" };
    await (await publisherTo(queue)).send("a,b", { id: "m1", key: "k", headers });
    const { properties } = await queue.channel.get(queue.topic);
    expect(properties).toMatchObject({ deliveryMode: 2, messageId: "m1", contentType: "text/csv", replyTo: "answers" });
    expect(properties.headers).toEqual({ n: "1", "baton-key": "k" });
  });

  test("a refused message fails alone", async () => {
    const queue = await rabbitQueue(url);
    const full = await rabbitQueue(url, { maxLength: 0, arguments: { "x-overflow": "reject-publish" } });
    const publisher = await publisherTo(queue);
    const refused = [
      [{ topic: freshName() }, "there is no queue"],
      [{ topic: `/exchanges/amq.direct/${freshName()}` }, 'no queue is bound to the exchange "amq.direct"'],
      [{ topic: `/exchanges/${freshName()}/k` }, "no exchange"],
      [{ topic: full.topic }, "a queue is full"],
      [{ topic: "q".repeat(256) }, "at most 255 bytes"],
      [{ topic: undefined }, 'needs a "topic"'],
      [{ headers: { big: "x".repeat(200_000) } }, "cannot be sent"],
      [{ body: Buffer.alloc(17 * 2 ** 20) }, "larger than configured max size"],
    ];
    await Promise.all(
      refused.map(async ([changes, reason]) => {
        const [error] = await Promise.all([
          publisher.send("no", changes).catch((error) => error),
          publisher.send("yes"),
        ]);
        expect([error instanceof MessageRefused, error.message]).toEqual([true, expect.stringContaining(reason)]);
      }),
    );
    await Promise.all(Array.from({ length: 200 }, () => publisher.send("yes")));
    expect((await queue.channel.checkQueue(queue.topic)).messageCount).toBe(200 + refused.length);
  });

  test("a connection that was cut while it was idle has sent nothing", async () => {
    const [queue, relay] = [await rabbitQueue(url), await relayTo(url)];
    const publisher = await publisherTo({ ...queue, url: relay.url });
    await publisher.send("1");
    relay.cut();
    await expect(publisher.send("2")).rejects.toThrow(NotSent);
  });

  test("a message waits while the connection is blocked, and says why it gave up", async () => {
    let isBlocking = false;
    const relay = await relayTo(url, (text) => (isBlocking ? BLOCKED : text));
    const publisher = await publisherTo({ ...(await rabbitQueue(url)), url: relay.url });
    isBlocking = true;
    await expect(publisher.send("1", {}, AbortSignal.timeout(1000))).rejects.toEqual(
      new MessageRefused("The broker has blocked publishing: low on memory"),
    );
  });

  test("a missing queue is declared as durable, and one that is deleted ends the wait", async () => {
    const { channel, topic } = await rabbitQueue(url);
    await channel.deleteQueue(topic);
    const waiting = (await consumerOf({ url, topic })).next(1, never).catch(String);
    await expect.poll(async () => (await channel.assertQueue(topic, { durable: true })).consumerCount).toBe(1);
    await channel.deleteQueue(topic);
    expect(await waiting).toContain(`The queue "${topic}" was deleted`);
  });

  test("each group gets its own queue on an exchange, and the routing key is the key", async () => {
    const [{ channel }, word] = [await rabbitQueue(url), freshName()];
    const topic = `/exchanges/amq.topic/${word}.*`;
    const consumers = [await consumerOf({ url, topic, group: "a" }), await consumerOf({ url, topic, group: "b" })];
    await (await publisherTo({ url, topic: `/exchanges/amq.topic/${word}.eu` })).send("1");
    for (const consumer of consumers) expect(await consumer.take(1)).toMatchObject([{ key: `${word}.eu` }]);
    for (const group of ["a", "b"]) await channel.deleteQueue(`${group}:amq.topic:${word}.*`);
    await expect(consumerOf({ url, topic: `/exchanges/${word}/k` })).rejects.toThrow("no exchange");
  });

  test("a quorum queue's backlog stays in it between calls, and no delivery is used up", async () => {
    const queue = await rabbitQueue(url, { arguments: { ...QUORUM, "x-delivery-limit": 0 } });
    const { channel, topic } = queue;
    const numbers = Array.from({ length: 300 }, (_, number) => `${number}`);
    for (const number of numbers) channel.sendToQueue(topic, Buffer.from(number));
    await channel.waitForConfirms();
    const consumer = await consumerOf(queue);
    const taken = await consumer.take(2);
    await consumer.acknowledge(taken);
    await expect.poll(() => channel.checkQueue(topic)).toMatchObject({ messageCount: 298, consumerCount: 0 });
    while (taken.length < 300) {
      const page = await consumer.next(256, AbortSignal.timeout(10_000));
      await consumer.acknowledge(page);
      taken.push(...page);
    }
    expect(bodies(taken)).toEqual(numbers);
  });

  test.each([
    { autoDelete: true },
    { autoDelete: true, durable: false, maxLength: 9 },
    { durable: false },
    { maxPriority: 3, deadLetterExchange: "amq.direct" },
    { arguments: { ...QUORUM, "x-single-active-consumer": true } },
  ])("a queue with %j keeps its backlog between calls and between readers", async (options) => {
    const queue = await rabbitQueue(url, options);
    const [publisher, first] = [await publisherTo(queue), await consumerOf(queue)];
    const waiting = first.take(1);
    for (const body of ["1", "2", "3"]) await publisher.send(body);
    await first.acknowledge(await waiting);
    expect(bodies(await first.take(1))).toEqual(["2"]);
    await first.close();
    expect(bodies(await (await consumerOf(queue)).take(2))).toEqual(["2", "3"]);
  });

  test("a queue does not expire during a pause", async () => {
    const queue = await rabbitQueue(url, { expires: 2500 });
    const consumer = await consumerOf(queue);
    await (await publisherTo(queue)).send("1");
    // A message that expires into another queue tells when that time is over.
    const rung = await rabbitQueue(url);
    const timer = await rabbitQueue(url, {
      messageTtl: 3000,
      deadLetterExchange: "",
      deadLetterRoutingKey: rung.topic,
    });
    await (await publisherTo(timer)).send("now");
    await (await consumerOf(rung)).take(1);
    expect(bodies(await consumer.take(1))).toEqual(["1"]);
  });

  test("a stream is refused, since what came between two calls would be missed", async () => {
    const stream = await rabbitQueue(url, { arguments: { "x-max-length-bytes": 1e6, "x-queue-type": "stream" } });
    await expect(consumerOf(stream)).rejects.toThrow("is a stream");
  });

  test("messages that share a message_id are one only if their key and body are the same too", async () => {
    const queue = await rabbitQueue(url);
    const publisher = await publisherTo(queue);
    for (const [body, key] of ["1a", "2a", "1b", "1a"]) await publisher.send(body, { id: "constant", key });
    const messages = await (await consumerOf(queue)).take(4);
    const ids = messages.map(({ id }) => id);
    expect(ids.map((id) => ids.indexOf(id))).toEqual([0, 1, 2, 0]);
    expect(messages[0].chosenId).toBe("constant");
  });

  test("a header's 64-bit integer keeps its digits", async () => {
    const queue = await rabbitQueue(url);
    const long = (value) => ({ "!": "long", value });
    const headers = { a: [long(2n ** 62n + 1n)], b: long(2n ** 62n + 2n), c: long(-(2n ** 53n) - 1n), d: long(5n) };
    for (const _ of [1, 2]) queue.channel.sendToQueue(queue.topic, Buffer.alloc(100_000), { headers });
    const exact = { a: '["4611686018427387905"]', b: "4611686018427387906", c: "-9007199254740993", d: "5" };
    expect((await (await consumerOf(queue)).take(2)).map(({ headers }) => headers)).toEqual([exact, exact]);
  });

  test("a quorum queue that is read while it is filled gives each message once, in order", async () => {
    const queue = await rabbitQueue(url, { arguments: QUORUM });
    const [publisher, consumer] = [await publisherTo(queue), await consumerOf(queue)];
    const numbers = Array.from({ length: 200 }, (_, number) => `${number}`);
    const filling = (async () => {
      for (const number of numbers) await publisher.send(number);
    })();
    const taken = [];
    while (taken.length < numbers.length) {
      const page = await consumer.next(256, AbortSignal.timeout(10_000));
      await consumer.acknowledge(page);
      taken.push(...page);
    }
    await Promise.all([filling, consumer.close()]);
    expect(bodies(taken)).toEqual(numbers);
    expect((await queue.channel.checkQueue(queue.topic)).messageCount).toBe(0);
  });

  test("a reader waits until the one before it has lost its connection", async () => {
    const [queue, relay] = [await rabbitQueue(url), await relayTo(url)];
    const publisher = await publisherTo(queue);
    for (const body of ["1", "2"]) await publisher.send(body);
    await (await consumerOf({ ...queue, url: relay.url })).take(1);
    relay.silence();
    await expect(consumerOf(queue, undefined, AbortSignal.timeout(500))).rejects.toThrow("timeout");
    relay.cut();
    expect(bodies(await (await consumerOf(queue)).take(2))).toEqual(["1", "2"]);
  });

  test("headers of any type become text, and equal messages without an id stay two", async () => {
    const queue = await rabbitQueue(url);
    const headers = {
      number: 7,
      yes: true,
      none: null,
      text: Buffer.from("é"),
      bytes: Buffer.from([255]),
      price: { "!": "decimal", value: { places: 2, digits: 1999 } },
      time: { "!": "timestamp", value: 1700000000 },
      nested: [{ a: Buffer.from("b"), odd: { "!": "table", value: { "!": 1 } } }],
    };
    for (const _ of [1, 2]) queue.channel.sendToQueue(queue.topic, Buffer.alloc(0), { headers });
    const texts = { number: "7", yes: "true", none: "null", text: "é", bytes: "/w==", price: "19.99" };
    const message = {
      body: Buffer.alloc(0),
      headers: { ...texts, time: "1700000000", nested: '[{"a":"b","odd":{"!":1}}]' },
    };
    expect(await (await consumerOf(queue)).take(2)).toEqual([message, message]);
  });

  test("the URL's path is the virtual host, and its hosts are tried in order", async () => {
    const [queue, gone] = [await rabbitQueue(url), await relayTo(url)];
    gone.cut();
    await (await publisherTo({ ...queue, url: `${gone.url},${new URL(url).host}/%2F?heartbeat=30` })).send("1");
    await expect(publisherTo({ ...queue, url: `${url}/other` })).rejects.toThrow('The virtual host "other" does not');
  });
});
