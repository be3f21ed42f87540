import { beforeAll, describe, expect, test, vi } from "vitest";
import { BROKER_URLS } from "../support/brokers.ts";
import { deferToSuiteEnd } from "../support/databases.ts";
import { startServer } from "../support/server.ts";
import { consumerOf, publisherTo } from "../tasks/brokers/clients.ts";
import { freshName, natsManager, PLACES } from "../tasks/brokers/places.ts";
import { conductorApi, simple } from "./api.ts";
import { system } from "./shapes.ts";

const { Kafka, NATS, RabbitMQ, SQS } = BROKER_URLS;
const EVENTUALLY = { timeout: 30_000, interval: 50 };
const action = (kind, details) => ({ action: kind, [kind]: details });

describe.skipIf(!Kafka && !process.env.CI)("Conductor's events on brokers", { timeout: 60_000 }, () => {
  const defer = deferToSuiteEnd();
  let [server, api] = [];
  beforeAll(async () => {
    const env = {
      BATON_CONDUCTOR_MODULES: "kafka_publish",
      BATON_SECRET_CONDUCTOR_KAFKA: `${Kafka}?group=${freshName()}`,
      BATON_SECRET_CONDUCTOR_NATS: NATS,
      BATON_SECRET_CONDUCTOR_AMQP: RabbitMQ,
      BATON_SECRET_CONDUCTOR_SQS: `${SQS}/123456789012`,
    };
    server = await startServer({ env, defer });
    api = conductorApi(server.request);
  }, 60_000);

  const pathOf = (event) => `/v1/triggers/${encodeURIComponent("conductor/events")}/${encodeURIComponent(event)}`;
  const trigger = async (event) => (await server.request("GET", pathOf(event))).body;
  const outcomes = async (event) => (await trigger(event)).record.map(({ outcome }) => outcome).reverse();
  const endsAs = (id, outline) => expect.poll(() => api.outline(id), EVENTUALLY).toBe(outline);
  const send = (sink, input, fields = {}) =>
    api.run([system("EVENT", "e", input, { sink, ...fields })], { name: freshName() });

  /** A workflow, and an action that starts it with the whole payload. */
  async function target() {
    const name = freshName();
    const define = () => api.define([simple(name)], { name });
    async function started(count) {
      const inputs = [];
      await vi.waitUntil(async () => {
        for (const { workflowInstanceId } of await api.pollBatch(name, { count: 100 }))
          inputs.push((await api.workflow(workflowInstanceId)).input);
        return inputs.length >= count;
      }, EVENTUALLY);
      return inputs;
    }
    return { define, started, start: action("start_workflow", { name, input: { all: "${$}", first: "${[0]}" } }) };
  }

  async function handle(event, actions, fields = {}) {
    const handler = { name: freshName(), event, active: true, actions, ...fields };
    await api.call("POST", "/event", handler);
    return handler;
  }

  // The payloads and ids have the shapes that Conductor 3.32.1 gave.
  test.concurrent.for([
    ["jsm:NAME:group"],
    ["nats:NAME"],
    ["amqp_queue:NAME?maxPriority=5"],
    ["amqp_exchange:NAME?exchangeType=direct&routingKey=a.b"],
    ["sqs:NAME"],
  ])("an EVENT reaches a handler through %s, which is made on first use", async ([written], { expect }) => {
    const [event, { define, start, started }] = [written.replace("NAME", freshName()), await target()];
    await define();
    await handle(event, [start]);
    // An exchange drops what comes before its queue is bound.
    const id = await vi.waitUntil(async () => {
      const sent = await send(event, { n: 1 });
      const reached = async () => (await outcomes(event)).length > 0;
      return vi.waitUntil(reached, event.includes("exchange") ? 1500 : EVENTUALLY).then(
        () => sent,
        () => false,
      );
    }, EVENTUALLY);
    await expect.poll(() => api.outline(id), EVENTUALLY).toBe("COMPLETED e:COMPLETED");
    const [row] = (await api.workflow(id)).tasks;
    expect(row.outputData).toMatchObject({ n: 1, sink: event, workflowInstanceId: id, event_produced: event });
    const messageId = event.includes("amqp") ? row.taskId : expect.any(String);
    const marks = { "conductor.event.name": event, "conductor.event.messageId": messageId };
    expect(await started(1)).toContainEqual({ all: row.outputData, first: null, ...marks });
  });

  test("on Kafka a handler begins with its own time, and completes an EVENT that waits", async () => {
    const place = await PLACES.Kafka(Kafka, { partitions: 1 });
    const [event, { define, start, started }] = [`kafka:${place.topic}`, await target()];
    await (await publisherTo(place)).send("from before");
    await define();
    const complete = action("complete_task", { taskId: "${key}", output: { echo: "${payload.n}" } });
    await handle(event, [start, complete]);
    const id = await send(event, { n: 7 }, { asyncComplete: true });
    await endsAs(id, "COMPLETED e:COMPLETED");
    const [row] = (await api.workflow(id)).tasks;
    expect(row.outputData.echo).toBe(7);
    expect(await started(1)).toMatchObject([
      { all: { key: row.taskId, headers: {}, payload: { n: 7 } }, "conductor.event.messageId": "0-1" },
    ]);
  });

  test("KAFKA_PUBLISH writes keys, headers and values as Conductor does", async () => {
    const place = await PLACES.Kafka(Kafka, { partitions: 1 });
    const to = { bootStrapServers: ` PLAINTEXT://${new URL(Kafka).host}, `, topic: place.topic };
    const requests = [
      { value: "hi", maxBlockMs: 20_000 },
      { value: { a: 1 }, key: { x: 1 }, headers: { h: 1, m: { a: [1] }, z: null } },
      { value: [1], key: "65", keySerializer: "org.apache.kafka.common.serialization.IntegerSerializer" },
      { value: 1, key: -2, keySerializer: "org.apache.kafka.common.serialization.LongSerializer" },
    ];
    const tasks = requests.map((each, at) => system("KAFKA_PUBLISH", `k${at}`, { kafka_request: { ...to, ...each } }));
    await endsAs(await api.run(tasks), "COMPLETED k0:COMPLETED k1:COMPLETED k2:COMPLETED k3:COMPLETED");
    const messages = await (await consumerOf(place)).take(4);
    expect(messages.map(({ key, headers, body }) => [key, headers, `${body}`])).toEqual([
      ["null", {}, '"hi"'],
      ["{x=1}", { h: "1", m: "{a=[1]}", z: "null" }, '{"a":1}'],
      ["\0\0\0A", {}, "[1]"],
      ["base64://////////4=", {}, "1"],
    ]);
  });

  test("a namespace that is kept off the host cannot name it in bootStrapServers", async () => {
    await server.request("POST", "/v1/namespaces", { name: "guarded" });
    const tasks = [
      system("KAFKA_PUBLISH", "k", {
        kafka_request: { bootStrapServers: "${workflow.input.to}", topic: "t", value: 1 },
      }),
    ];
    const headers = {
      authorization: `Bearer ${server.key}`,
      "baton-namespace": "guarded",
      "content-type": "application/json",
    };
    const body = JSON.stringify({ name: "w", workflowDef: { name: "w", tasks }, input: { to: new URL(Kafka).host } });
    const answer = await fetch(`${server.url}/api/workflow/execute/w/1?waitForSeconds=20`, {
      method: "POST",
      headers,
      body,
    });
    expect((await answer.json()).tasks[0].reasonForIncompletion).toContain("may not reach 127.0.0.1");
  });

  test("each action happens once, and one that failed is fired again alone", async () => {
    const [place, good, late] = [{ url: RabbitMQ, topic: freshName() }, await target(), await target()];
    const event = `amqp_queue:${place.topic}`;
    await endsAs(await send(event, { isWanted: false }), "COMPLETED e:COMPLETED");
    await good.define();
    await handle(event, [good.start, late.start], { condition: "$.isWanted !== false" });
    const publisher = await publisherTo(place);
    await publisher.send("[5]", { id: "one" });
    await expect.poll(() => outcomes(event), EVENTUALLY).toEqual(["skipped", "skipped", "started", "failed"]);
    const [failed, { run }] = (await trigger(event)).record;
    expect(failed).toMatchObject({ canFireAgain: true, reason: expect.stringContaining("No such workflow") });
    expect((await api.workflow(run)).input).toMatchObject({ all: [5], first: 5 });

    await api.call("DELETE", `/workflow/${run}/terminate-remove?archiveWorkflow=false`);
    await publisher.send("[5]", { id: "one" });
    await expect.poll(async () => (await outcomes(event)).slice(4), EVENTUALLY).toEqual(["skipped", "skipped"]);
    await late.define();
    expect(await server.baton("triggers", "conductor/events", event, "--fire", `${failed.entry}`)).toMatchObject({
      code: 0,
    });
    expect(await late.started(1)).toMatchObject([{ all: [5], "conductor.event.messageId": "one" }]);
    expect((await outcomes(event)).slice(6)).toEqual(["started"]);
  });

  test("what cannot be read or acted on is kept, and blocks nothing", async () => {
    const place = { url: RabbitMQ, topic: freshName() };
    const event = `amqp_queue:${place.topic}`;
    await endsAs(await send(event, { id: "no\0such" }), "COMPLETED e:COMPLETED");
    await handle(event, [action("complete_task", { workflowId: "${id}", taskRefName: "pause" })]);
    const [publisher, id] = [await publisherTo(place), await api.run([system("WAIT", "pause")])];
    await publisher.send(Buffer.from([0xff, 0xc0]));
    await publisher.send(JSON.stringify({ id: id.replace(/^./, "f") }));
    await publisher.send(JSON.stringify({ id }));
    await endsAs(id, "COMPLETED pause:COMPLETED");
    await expect
      .poll(async () => (await outcomes(event)).sort(), EVENTUALLY)
      .toEqual(["failed", "failed", "failed", "signaled"]);
  });

  test("on JetStream it goes on where Conductor's consumer stands", async () => {
    const [name, manager, { define, start, started }] = [freshName(), await natsManager(NATS), await target()];
    const subject = `conductor_jsm_notify_test_${name}`;
    await manager.streams.add({ name, subjects: [subject] });
    const publisher = await publisherTo({ url: NATS, topic: subject });
    await publisher.send("0");
    const push = { durable_name: "defaultQueue", deliver_subject: `${subject}-deliver`, deliver_policy: "new" };
    await manager.consumers.add(name, { ...push, ack_policy: "explicit" });
    for (const body of ["1", "2"]) await publisher.send(body);
    for await (const message of manager.connection.subscribe(push.deliver_subject, { max: 2 }))
      if (message.string() === "1") await manager.connection.request(message.reply, "+ACK");
    await publisher.send("3");
    await define();
    await handle(`jsm:${name}`, [start]);
    expect((await started(2)).map(({ all }) => all).sort()).toEqual([2, 3]);
  });

  test("crashes and a handler's changes neither lose nor repeat an action", async () => {
    const [place, { define, start }] = [await PLACES.Kafka(Kafka), await target()];
    const [event, count] = [`kafka:${place.topic}`, 80];
    await define();
    const id = await api.run([system("WAIT", "pause")], { variables: { seen: [] } });
    const note = action("update_workflow_variables", {
      workflowId: id,
      variables: { seen: "${payload}" },
      appendArray: true,
    });
    const handler = await handle(event, [note, start]);
    const publisher = await publisherTo(place);
    const numbers = Array.from({ length: count }, (_, n) => n);
    const seen = async () => (await api.workflow(id)).variables.seen;
    await api.call("PUT", "/event", { ...handler, active: false });
    for (const n of numbers) await publisher.send(`${n}`, { key: "one" });
    expect(await seen()).toEqual([]);
    await api.call("PUT", "/event", handler);
    await vi.waitUntil(async () => (await seen()).length > 5, { ...EVENTUALLY, interval: 5 });
    await server.restart();
    await expect.poll(seen, EVENTUALLY).toEqual(numbers);
    const queue = `/tasks/queue/size?taskType=${start.start_workflow.name}`;
    await expect.poll(() => api.call("GET", queue), EVENTUALLY).toBe(count);
  });
});
