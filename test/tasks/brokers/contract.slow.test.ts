// What src/tasks/brokers/broker.ts promises, of every client, against its real server. A broker joins by a line in places.ts.
import { expect, test } from "vitest";
import { Guard } from "../../../src/tasks/guard.ts";
import { BROKER_URLS, describeBrokers } from "../../support/brokers.ts";
import { bodies, consumerOf, never, publisherTo, secured } from "./clients.ts";
import { PLACES } from "./places.ts";
import { relayTo } from "./relay.ts";

const numbers = (count: number): string[] => Array.from({ length: count }, (_, number) => `${number}`);

describeBrokers(Object.keys(PLACES), (name, serverUrl) => {
  const newPlace = (url = serverUrl) => PLACES[name](url);

  test("a new group gets what was published before it, with its key, headers and body", async () => {
    const place = await newPlace();
    await (await publisherTo(place)).send('{"name":"Zoë"}', { key: "order-1", headers: { "Trace-Id": "é 1" } });
    const [message] = await (await consumerOf(place)).take(1);
    expect(message).toMatchObject({ id: expect.any(String), key: "order-1", headers: { "Trace-Id": "é 1" } });
    expect(message.body.toString()).toBe('{"name":"Zoë"}');
    expect(Object.keys(message.headers).filter((header) => header.startsWith("baton-"))).toEqual([]);
  });

  test("what was acknowledged is gone, and the rest comes again in order with the same ids", async () => {
    const place = await newPlace();
    const publisher = await publisherTo(place);
    for (const number of numbers(8)) await publisher.send(number, { key: "k" });
    const first = await consumerOf(place);
    const taken = await first.take(5);
    await first.acknowledge(taken.slice(0, 3));
    await first.close();
    const again = await (await consumerOf(place)).take(5);
    expect(bodies(again)).toEqual(["3", "4", "5", "6", "7"]);
    expect(again.slice(0, 2).map(({ id }) => id)).toEqual(taken.slice(3).map(({ id }) => id));
    expect(new Set([...taken, ...again].map(({ id }) => id)).size).toBe(8);
  });

  test("a key's order survives a consumer that died with unacknowledged messages", async () => {
    const place = await newPlace();
    const [publisher, relay] = [await publisherTo(place), await relayTo(place.url)];
    for (const number of numbers(3)) await publisher.send(number, { key: "k" });
    const dying = await consumerOf({ ...place, url: relay.url });
    // When two messages of a group become visible at once, moto gives the second before the first.
    await dying.take(name === "SQS" ? 1 : 2);
    relay.cut();
    for (const number of ["3", "4"]) await publisher.send(number, { key: "k" });
    expect(bodies(await (await consumerOf(place)).takeThrough("4"))).toEqual(numbers(5));
  });

  test("many publish at once, and next gives no more than it is asked for", async () => {
    const place = await newPlace();
    const [publisher, consumer] = [await publisherTo(place), await consumerOf(place)];
    await Promise.all(numbers(30).map((number) => publisher.send(number, { key: number })));
    const taken = [];
    while (taken.length < 30) {
      const messages = await consumer.next(7, never);
      expect(messages.length).toBeLessThanOrEqual(7);
      await consumer.acknowledge(messages);
      taken.push(...messages);
    }
    expect(bodies(taken).sort()).toEqual(numbers(30).sort());
  });

  test("a message that is published again with its id is the same message", async () => {
    const place = await newPlace();
    const [publisher, consumer] = [await publisherTo(place), await consumerOf(place)];
    for (const id of ["one", "one", "two"]) await publisher.send(id, { key: "k", id });
    const taken = await consumer.takeThrough("two");
    expect(new Set(taken.map(({ id }) => id)).size).toBe(2);
  });

  test("a wait for a message ends on its signal, and close leaves no connection", async () => {
    const place = await newPlace();
    const relay = await relayTo(place.url);
    const [publisher, consumer] = [
      await publisherTo({ ...place, url: relay.url }),
      await consumerOf({ ...place, url: relay.url }),
    ];
    await expect(consumer.next(1, AbortSignal.timeout(50))).rejects.toThrow();
    await Promise.all([consumer.close(), publisher.close()]);
    await expect.poll(() => relay.clients.size).toBe(0);
  });

  test("calls reject once the broker is down", async () => {
    const { url, topic } = await newPlace();
    const relay = await relayTo(url);
    const place = { url: relay.url, topic };
    const [publisher, consumer] = [await publisherTo(place), await consumerOf(place)];
    const waiting = consumer.next(1, never);
    relay.cut();
    await expect(waiting).rejects.toThrow(/\w+ \w+/);
    await expect(publisher.send("late", { key: "k" })).rejects.toThrow(/\w+ \w+/);
    await expect(consumerOf(place)).rejects.toThrow(/ECONNREFUSED/);
  });

  test("subscribing to a silent broker ends on its signal, and leaves no connection", async () => {
    const place = await newPlace();
    const [relay, stop] = [await relayTo(place.url), new AbortController()];
    relay.silence();
    const opening = consumerOf({ ...place, url: relay.url }, undefined, stop.signal);
    await expect.poll(() => relay.clients.size).toBe(1);
    stop.abort();
    await expect(opening).rejects.toThrow();
    await expect.poll(() => relay.clients.size).toBe(0);
  });

  test("a guarded namespace does not reach the server's own host", async () => {
    await expect(consumerOf(await newPlace(), new Guard("shop"))).rejects.toThrow(/shop may not reach 127\.0\.0\.1/);
  });

  test.skipIf(name === "SQS")("TLS is verified, and a wrong password is refused without being shown", async () => {
    const place = await newPlace(secured(serverUrl));
    await (await publisherTo(place)).send("secret", { key: "k" });
    expect(bodies(await (await consumerOf(place)).take(1))).toEqual(["secret"]);
    await expect(consumerOf({ ...place, url: secured(serverUrl, { options: "" }) })).rejects.toThrow(/certificate/);
    await expect(consumerOf({ ...place, url: place.url.replace("127.0.0.1", "localhost") })).rejects.toThrow(
      /certificate/,
    );
    const refusal = await consumerOf({ ...place, url: secured(serverUrl, { password: "hunter2" }) }).catch(String);
    expect(refusal).toMatch(/refused/i);
    expect(refusal).not.toContain("hunter2");
  });
});

// These wait for real deadlines, so all the brokers do so at once.
test.skipIf(!process.env.TEST_KAFKA_URL && !process.env.CI)("calls reject once a broker has gone silent", async () => {
  const check = async ([name, newPlace]): Promise<void> => {
    const { url, topic } = await newPlace(BROKER_URLS[name]);
    const relay = await relayTo(url);
    const consumer = await consumerOf({ url: relay.url, topic });
    relay.silence();
    await expect(consumer.next(1, never), name).rejects.toThrow(/\w+ \w+/);
    await consumer.close();
    await expect.poll(() => relay.clients.size, { message: name }).toBe(0);
  };
  await Promise.all(Object.entries(PLACES).map(check));
});
