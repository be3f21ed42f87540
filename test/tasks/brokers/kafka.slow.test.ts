import { execFile } from "node:child_process";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import {
  Connection,
  Consumer,
  compressionsAlgorithms,
  createPartitionsV3,
  deleteGroupsV2,
  deleteRecordsV2,
  offsetFetchV8,
  produceV9,
} from "@platformatic/kafka";
import { expect, onTestFinished, test, vi } from "vitest";
import { MessageRefused } from "../../../src/tasks/brokers/broker.ts";
import { Cluster } from "../../../src/tasks/brokers/kafka/cluster.ts";
import { decompress } from "../../../src/tasks/brokers/kafka/compression.ts";
import { describeBrokers } from "../../support/brokers.ts";
import { bodies, consumerOf, never, publisherTo, secured } from "./clients.ts";
import { freshName, kafkaAdmin, PLACES } from "./places.ts";
import { relayTo } from "./relay.ts";

const JARS = join(process.env.BROKERS ?? join(tmpdir(), "baton-brokers"), "kafka/lib/*");

test("zstd's output is bounded", () => {
  // Each of these blocks stands for 128 KB of one byte.
  const frame = (blocks: number) => Buffer.from(`28b52ffd0038${"02001061".repeat(blocks - 1)}03001061`, "hex");
  expect(decompress(frame(2), 4).toString()).toBe("a".repeat(2 ** 18));
  expect(() => decompress(frame(1025), 4)).toThrow("more than 128 MB");
});

describeBrokers(["Kafka"], (_, url) => {
  const newTopic = (settings = {}) => PLACES.Kafka(url, { partitions: 1, ...settings });

  async function ask({ api }, ...request) {
    const connection = new Connection("test");
    await connection.connect(new URL(url).hostname, Number(new URL(url).port));
    return api.async(connection, ...request).finally(() => connection.close());
  }

  /** Moves the time of day, and leaves timers alone. */
  function skipAhead(ms: number): void {
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + ms, shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
  }

  test("reads what Java's producer writes, and puts a key in the same partition", async () => {
    const places = [await newTopic(), await newTopic(), await newTopic({ partitions: 7 })];
    const [compressed, transactional, keyed] = places;
    const java = ["-XX:TieredStopAtLevel=1", "-cp", JARS, join(import.meta.dirname, "JavaProducer.java")];
    await promisify(execFile)("java", [...java, new URL(url).host, ...places.map(({ topic }) => topic)]);

    const read = await (await consumerOf(compressed)).take(5);
    expect(bodies(read)).toEqual([..."gzip snappy lz4 zstd".split(" ").map((name) => name.repeat(40_000)), ""]);
    expect(read[0].key).toBeUndefined();
    expect(read[4]).toMatchObject({ key: "base64:/wAB", headers: { trace: "base64:/wAB", none: "" } });

    expect(bodies(await (await consumerOf(transactional)).take(3))).toEqual(["committed 1", "committed 2", "plain"]);

    // The same keys again must double each partition.
    const [consumer, publisher] = [await consumerOf(keyed), await publisherTo(keyed)];
    const sizes = async () => {
      const reader = new Consumer({ clientId: "test", groupId: freshName(), bootstrapBrokers: [new URL(url).host] });
      return (await reader.listOffsets({ topics: [keyed.topic] }).finally(() => reader.close())).get(keyed.topic);
    };
    const [ofJava, before] = [await consumer.take(24), await sizes()];
    for (const { key } of ofJava) await publisher.send("baton", { key });
    expect(await sizes()).toEqual(before.map((size) => size * 2n));
  });

  test("a batch that cannot be decoded is given whole, and blocks nothing", async () => {
    const place = await newTopic();
    const record = { topic: place.topic, partition: 0, value: Buffer.from("packed") };
    await (await publisherTo(place)).send("before");
    await ask(produceV9, -1, 5000, [record, record], { compression: "lz4" });
    await (await publisherTo(place)).send("after");
    const failing = vi.spyOn(compressionsAlgorithms.lz4, "decompressSync").mockImplementation(() => {
      throw new Error("bad frame");
    });
    onTestFinished(() => failing.mockRestore());
    const consumer = await consumerOf(place);
    const [before, batch] = await consumer.take(2);
    expect(batch.unreadable).toBe("Kafka's batch at offsets 1 to 2 of partition 0 cannot be read: bad frame");
    expect(batch.body.includes("packed")).toBe(true);
    await consumer.acknowledge([before, batch]);
    expect(bodies(await (await consumerOf(place)).take(1))).toEqual(["after"]);
  });

  test("goes on from its bookmark once Kafka has forgotten the group", async () => {
    const place = { ...(await newTopic()), group: freshName() };
    const [publisher, first] = [await publisherTo(place), await consumerOf(place)];
    for (const body of "abc") await publisher.send(body);
    await first.acknowledge(await first.take(1));
    const resume = async (more = {}) => (await consumerOf({ ...place, bookmark: first.bookmark, ...more })).take(1);
    await ask(deleteGroupsV2, [place.group]);
    expect(bodies(await resume())).toEqual(["b"]);
    expect(bodies(await resume({ group: freshName() }))).toEqual(["a"]);
    // An offset that Kafka has comes first, since someone may have reset it.
    const other = await consumerOf(place);
    await other.acknowledge(await other.take(1));
    expect(bodies(await resume())).toEqual(["c"]);
  });

  test("reads the other partitions while one has no leader, and says so", async () => {
    const place = await newTopic({ partitions: 2 });
    const publisher = await publisherTo(place);
    // These keys go to partitions 0 and 1.
    for (const key of "ad") await publisher.send(key, { key });
    const { topic: lookUp } = Cluster.prototype;
    const leaderless = vi.spyOn(Cluster.prototype, "topic").mockImplementation(async function (...request) {
      const topic = await lookUp.apply(this, request);
      return { ...topic, leaders: topic.leaders.with(0, undefined) };
    });
    onTestFinished(() => leaderless.mockRestore());
    const consumer = await consumerOf(place);
    expect(bodies(await consumer.take(1))).toEqual(["d"]);
    expect(consumer.problem).toMatch(/Partition 0 .* has no leader/);
    leaderless.mockRestore();
    skipAhead(5000);
    expect(bodies(await consumer.take(1))).toEqual(["a"]);
    expect(consumer.problem).toBeUndefined();
  });

  test("says which request a broker is too old for", async () => {
    const { topic } = await newTopic();
    // Metadata has the key 3 and comes before the key 8. Kafka 3.0 serves it up to version 11.
    const older = (text: string) => text.replace(/(?<=\0\cC\0\0\0).(?=\0\cH)/s, "\v");
    await expect(consumerOf({ url: (await relayTo(url, older)).url, topic })).rejects.toThrow(
      /does not serve version 12 of the request Metadata/,
    );
  });

  test("commits the next offset, as Java's consumers expect", async () => {
    const place = await newTopic();
    await (await publisherTo(place)).send("a");
    const consumer = await consumerOf(place);
    await consumer.acknowledge(await consumer.take(1));
    const asked = [{ groupId: "tests", topics: [{ name: place.topic, partitionIndexes: [0] }] }];
    expect((await ask(offsetFetchV8, asked, false)).groups[0].topics[0].partitions[0].committedOffset).toBe(1n);
  });

  test("reads many partitions, those added later, and a record larger than a fetch", async () => {
    const place = await newTopic({ partitions: 2, configs: [{ name: "max.message.bytes", value: "4000000" }] });
    const consumer = await consumerOf(place);
    await ask(createPartitionsV3, [{ name: place.topic, count: 12, assignments: null }], 5000, false);
    skipAhead(5000);
    const publisher = await publisherTo(place);
    await publisher.send("x".repeat(3_000_000), { key: "large" });
    for (let number = 0; number < 40; number++) await publisher.send("small", { key: `${number}` });
    expect(Math.max(...(await consumer.take(41)).map(({ body }) => body.length))).toBe(3_000_000);
    await expect(publisher.send("x".repeat(4_100_000))).rejects.toThrow(MessageRefused);
  });

  test("a busy partition does not starve one whose next record is large", async () => {
    const place = await newTopic({ partitions: 2 });
    const publisher = await publisherTo(place);
    // These keys go to partitions 0 and 1.
    for (let number = 0; number < 5; number++) await publisher.send("x".repeat(700_000), { key: "a" });
    await publisher.send("x".repeat(700_000), { key: "d" });
    expect((await (await consumerOf(place)).take(2)).map(({ key }) => key)).toEqual(["a", "d"]);
  });

  test("goes on from the oldest record when retention has passed the group's offset", async () => {
    const place = await newTopic();
    const [publisher, first] = [await publisherTo(place), await consumerOf(place)];
    for (const body of "abc") await publisher.send(body);
    await first.acknowledge(await first.take(1));
    await ask(deleteRecordsV2, [{ name: place.topic, partitions: [{ partitionIndex: 0, offset: 2n }] }], 5000);
    expect(bodies(await (await consumerOf(place)).take(1))).toEqual(["c"]);
  });

  test("a topic that is made again is read from its start, with new ids, even after a late commit", async () => {
    const [place, admin] = [await newTopic(), await kafkaAdmin(url)];
    // Only a message without Baton's own id is known by its offset.
    await (await publisherTo(place)).send("same", { id: "" });
    const first = await consumerOf(place);
    const [old] = await first.take(1);
    await admin.deleteTopics({ topics: [place.topic] });
    await expect.poll(() => admin.createTopics({ topics: [place.topic], partitions: 1, replicas: 1 })).toBeTruthy();
    await expect(first.next(1, never)).rejects.toThrow(/deleted and made again/);
    await (await publisherTo(place)).send("same", { id: "" });
    await first.acknowledge([old]);
    const [fresh] = await (await consumerOf(place)).take(1);
    expect(fresh.id).not.toBe(old.id);
  });

  test("a message that only copies the header of Baton's id is not a repeat", async () => {
    const place = await newTopic();
    const publisher = await publisherTo(place);
    for (const body of ["order", "receipt"]) await publisher.send(body, { id: "one" });
    const [order, receipt] = await (await consumerOf(place)).take(2);
    expect(order.id).not.toBe(receipt.id);
  });

  test("says that a topic is missing, and does not create it by reading", async () => {
    const opening = consumerOf({ url, topic: "no-such-topic" });
    await expect(opening).rejects.toThrow('Kafka has no topic "no-such-topic"');
  });

  test("publishing creates a topic where the broker allows that", async () => {
    const [place, admin] = [{ url, topic: freshName() }, await kafkaAdmin(url)];
    await (await publisherTo(place)).send("first");
    onTestFinished(() => admin.deleteTopics({ topics: [place.topic] }));
    expect(bodies(await (await consumerOf(place)).take(1))).toEqual(["first"]);
  });

  test("does not read as a group that has other consumers", async () => {
    const [place, group] = [await newTopic(), freshName()];
    const other = new Consumer({ clientId: "test", groupId: group, bootstrapBrokers: [new URL(url).host] });
    onTestFinished(() => other.close(true));
    other.topics.track(place.topic);
    await other.joinGroup({});
    await expect(consumerOf({ ...place, group })).rejects.toThrow(/Other consumers are in Kafka's group/);
  });

  test.each(["plain", "scram-sha-256", "scram-sha-512"])("logs in with %s", async (mechanism) => {
    const place = { ...(await newTopic()), url: `${secured(url)}&sasl=${mechanism}` };
    await (await publisherTo(place)).send("in");
    expect(bodies(await (await consumerOf(place)).take(1))).toEqual(["in"]);
  });

  test("says when a port needs TLS, or takes no password", async () => {
    const { topic } = await newTopic();
    const withoutTls = secured(url, { options: "" }).replace("+tls", "");
    await expect(consumerOf({ url: withoutTls, topic })).rejects.toThrow(/needs TLS/);
    await expect(consumerOf({ url: url.replace("//", "//baton:x@"), topic })).rejects.toThrow(/takes no password/);
  });

  test("has the guard check an address that the broker advertises", async () => {
    const { topic } = await newTopic();
    const relay = await relayTo(url, (text) => text.replaceAll("127.0.0.1", "localhost"));
    const guard = {
      checkConnected() {},
      async check(host: string) {
        if (host !== "127.0.0.1") throw new Error(`${host} is out of reach`);
      },
    };
    await expect(consumerOf({ url: relay.url, topic }, guard)).rejects.toThrow("localhost is out of reach");
    const publisher = await publisherTo({ url: relay.url, topic }, guard);
    await expect(publisher.send("a")).rejects.toThrow("localhost is out of reach");
  });
});
