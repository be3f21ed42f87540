import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { conductorInstaller } from "../../src/conductor/install.ts";
import { readModules } from "../../src/conductor/modules.ts";
import { tempFolder } from "../support/folder.ts";
import { openConductor } from "./api.ts";
import { system } from "./shapes.ts";

const REQUEST = { bootStrapServers: "broker.invalid:9092", topic: "orders", value: 1 };
const SERIALIZERS = "org.apache.kafka.common.serialization.";
const publish = (kafka_request = REQUEST, fields = {}) => system("KAFKA_PUBLISH", "k", { kafka_request }, fields);

/** A server whose executors for brokers only note their calls. */
async function open(options = {}) {
  const run = vi.fn(async () => ({ status: "succeeded", output: {} }));
  const standIn = { slots: 1, repeatable: true, run };
  const executors = { "conductor-kafka": standIn, "conductor-event": standIn };
  return { ...(await openConductor({ executors, ...options })), sent: run };
}

const endsAs = (api, id, outline) => expect.poll(() => api.outline(id)).toBe(outline);

test.each(["kafka, jdbc", "Kafka-Publish JDBC", "kafka_publish,jdbc,"])("%s names both modules", (list) => {
  expect([...readModules([list])]).toEqual(["KAFKA_PUBLISH", "JDBC"]);
});

test("another name is answered with the modules and the secrets", () => {
  expect(() => conductorInstaller({ conductorModules: ["nats"] })).toThrow(/"nats" is not .*JDBC.*conductor_nats/);
});

test("a type that is not named is left to workers", async () => {
  const api = await open({ conductorModules: ["JDBC"] });
  const id = await api.run([publish()]);
  await api.work("KAFKA_PUBLISH");
  expect([await api.outline(id), api.sent.mock.calls]).toEqual(["COMPLETED k:COMPLETED", []]);
  expect(api.server.warnings).toEqual([expect.stringContaining("unless --conductor-modules names it")]);
});

test("naming a type takes over its queue but not what a worker has, and dropping it gives later tasks back", async () => {
  const db = join(tempFolder(), "baton.db");
  const before = await open({ db });
  const held = await before.run([publish()]);
  const task = await before.poll("KAFKA_PUBLISH");
  const queued = await before.run([
    publish(),
    system("WAIT", "pause"),
    publish(REQUEST, { taskReferenceName: "last" }),
  ]);
  await before.server.close();

  const named = await open({ db, conductorModules: ["kafka_publish"] });
  await endsAs(named, queued, "RUNNING k:COMPLETED pause:IN_PROGRESS");
  await named.update(task, "COMPLETED");
  expect([await named.outline(held), named.sent.mock.calls.length]).toEqual(["COMPLETED k:COMPLETED", 1]);
  await named.server.close();

  const after = await open({ db });
  await after.call("POST", `/tasks/${queued}/pause/COMPLETED`, {});
  expect(await after.poll("KAFKA_PUBLISH")).toMatchObject({ referenceTaskName: "last" });
});

// The words are those of Conductor 3.32.1.
test.each([
  [null, "Missing Kafka request. Task input MUST have a 'kafka_request' key"],
  [{}, "No boot strap servers specified"],
  [{ ...REQUEST, topic: " " }, "Missing Kafka topic. See documentation for KafkaTask"],
  [{ ...REQUEST, value: null }, "Missing Kafka value.  See documentation for KafkaTask"],
  [{ ...REQUEST, key: "abc", keySerializer: `${SERIALIZERS}LongSerializer` }, 'due to: For input string: "abc"'],
  [{ ...REQUEST, key: 2 ** 31, keySerializer: `${SERIALIZERS}IntegerSerializer` }, 'For input string: "2147483648"'],
  [
    { ...REQUEST, keySerializer: `${SERIALIZERS}DoubleSerializer` },
    "Failed to invoke kafka task due to: Can't convert key",
  ],
])("KAFKA_PUBLISH fails for %j", async (request, reason) => {
  const api = await openConductor({ conductorModules: ["KAFKA_PUBLISH"] });
  const id = await api.run([publish("${workflow.input.request}")], { input: { request } });
  await endsAs(api, id, "FAILED k:FAILED");
  expect((await api.workflow(id)).tasks[0].reasonForIncompletion).toContain(reason);
});

test("KAFKA_PUBLISH waits for a silent broker no longer than its maxBlockMs", async () => {
  const silent = createServer((socket) => socket.resume().on("error", () => {})).listen(0, "127.0.0.1");
  onTestFinished(() => void silent.close());
  await once(silent, "listening");
  const api = await openConductor({ conductorModules: ["KAFKA_PUBLISH"] });
  const bootStrapServers = `127.0.0.1:${silent.address().port}`;
  const id = await api.run([publish({ ...REQUEST, bootStrapServers, maxBlockMs: "50" })]);
  await endsAs(api, id, "FAILED k:FAILED");
  expect((await api.workflow(id)).tasks[0].reasonForIncompletion).toContain("No answer in 0.05 seconds");
});

test("an EVENT for a broker says which secret it lacks", async () => {
  const api = await openConductor();
  const id = await api.run([system("EVENT", "e", { n: 1 }, { sink: "amqp_queue:orders" })]);
  await endsAs(api, id, "FAILED e:FAILED");
  const [row] = (await api.workflow(id)).tasks;
  expect(row.reasonForIncompletion).toContain("baton secrets set conductor_amqp");
  expect(row.inputData).toEqual({ n: 1, sink: "amqp_queue:orders", asyncComplete: false });
});

test("a test of a workflow publishes nothing", async () => {
  const api = await open({ conductorModules: ["KAFKA_PUBLISH"] });
  await api.define([system("EVENT", "e", { n: 1 }, { sink: "kafka:orders" }), publish()]);
  const { status, tasks } = await api.call("POST", "/workflow/test", { name: "w", taskRefToMockOutput: { k: [{}] } });
  expect([status, api.sent.mock.calls]).toEqual(["COMPLETED", []]);
  expect(tasks[0].outputData).toMatchObject({ n: 1, event_produced: "kafka:orders" });
});

test("a broker's event is a trigger for as long as it has an active handler, also one that 0.1.0 stored", async () => {
  const db = join(tempFolder(), "baton.db");
  const actions = [{ action: "start_workflow", start_workflow: { name: "w" } }];
  const handler = (name, event, active = true) => ({ name, event, active, actions });
  const old = await open({ db });
  const body = JSON.stringify(handler("old", "sqs:orders"));
  await old.server.needs.catalog.edit((editor) =>
    editor.put({ kind: "conductor-handler", name: "old", version: 0, body }),
  );
  await old.server.close();

  const api = await open({ db, hasScheduler: true });
  const list = async () => (await api.server.request("GET", "/v1/triggers")).body;
  const shown = async () => (await list()).map(({ trigger, when }) => `${trigger}: ${when}`);
  expect(await list()).toMatchObject([
    { flow: "conductor/events", trigger: "sqs:orders", problem: expect.stringContaining("CONDUCTOR_SQS") },
  ]);
  await api.call("POST", "/event", [handler("a", "kafka:t"), handler("b", "kafka:t"), handler("c", "conductor:w:e")]);
  expect(api.server.warnings).toEqual(Array(2).fill(expect.stringContaining("baton secrets set conductor_kafka")));
  await api.call("DELETE", "/event/old");
  expect(await shown()).toEqual(["kafka:t: messages for a, b"]);
  await api.call("PUT", "/event", handler("a", "jsm:t"));
  await api.call("PUT", "/event", handler("b", "kafka:t", false));
  expect(await shown()).toEqual(["jsm:t: messages for a"]);
  await api.define(["t"]);
  const { body: starters } = await api.server.request("GET", "/v1/definitions/w/triggers");
  expect(starters).toMatchObject([{ flow: "conductor/events", trigger: "jsm:t" }]);
  expect(await api.call("GET", "/scheduler/schedules")).toEqual([]);
});
