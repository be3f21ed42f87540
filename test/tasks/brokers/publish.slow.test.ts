// The verb, from the command line to each real broker.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { ROOT } from "../../../scripts/project.js";
import { publishExecutor } from "../../../src/tasks/brokers/executor.ts";
import { describeBrokers } from "../../support/brokers.ts";
import { baton, startProcess } from "../../support/cli.ts";
import { tempFolder } from "../../support/folder.ts";
import { start } from "../context.ts";
import { bodies, consumerOf } from "./clients.ts";
import { PLACES, rabbitQueue, sqsQueue } from "./places.ts";
import { relayTo } from "./relay.ts";

/** The method basic.ack. */
const CONFIRMED = "\0\x3c\0\x50";

function openExecutor() {
  const executor = publishExecutor();
  onTestFinished(() => executor.close());
  return (input) => start(executor, { id: "m1", body: "1", ...input });
}

const run = (flow, env) => baton(["run", "f.yaml", "--json"], { cwd: tempFolder({ "f.yaml": flow }), env });

describeBrokers(Object.keys(PLACES), (name, serverUrl) => {
  test("baton run publishes text as it is and the rest as exact JSON, to a URL in a secret", async () => {
    const place = await PLACES[name](serverUrl);
    const to = `url: "\${{ secrets.broker }}", topic: "${place.topic ?? ""}", key: 007`;
    const flow = `tasks:
  text: { publish: { ${to}, body: "Zoë", headers: { n: 1, none: "\${{ null }}", key: "\${{ task.key }}" } } }
  json: { publish: { ${to}, body: { n: 12345678901234567890, x: 1.0 } } }
outputs: { id: "\${{ tasks.text.output.id }}" }`;
    const { code, stdout, stderr } = await run(flow, { BATON_SECRET_BROKER: place.url });
    expect(code, stdout + stderr).toBe(0);
    expect(stdout + stderr).not.toMatch(/only-for-tests|Warning/);
    const messages = await (await consumerOf(place)).take(2);
    expect(bodies(messages)).toEqual(["Zoë", '{"n":12345678901234567890,"x":1.0}']);
    expect(messages.map(({ key, headers }) => [key, headers])).toMatchObject([
      ["007", { n: "1", key: JSON.parse(stdout).output.id, "content-type": "text/plain; charset=utf-8" }],
      ["007", { "content-type": "application/json" }],
    ]);
    expect(messages[0].headers).not.toHaveProperty("none");
  });

  test("a broker that is down is a plain failure", async () => {
    const place = await PLACES[name](serverUrl);
    const relay = await relayTo(place.url);
    relay.cut();
    expect(await openExecutor()({ ...place, url: relay.url }).outcome).toEqual({
      status: "failed",
      error: expect.stringContaining("ECONNREFUSED"),
    });
  });
});

describeBrokers(["SQS"], (_name, serverUrl) => {
  test("the keys may come from the server's variables", async () => {
    const queue = await sqsQueue(serverUrl);
    const env = { AWS_ACCESS_KEY_ID: "a", AWS_SECRET_ACCESS_KEY: "b/+", AWS_REGION: "us-east-1" };
    const { code, stdout } = await run(`tasks: { a: { publish: { url: "${queue.QueueUrl}", body: hi } } }`, env);
    expect(code, stdout).toBe(0);
    expect(bodies(await (await consumerOf(queue)).take(1))).toEqual(["hi"]);
  });
});

describeBrokers(["RabbitMQ"], (_name, url) => {
  /** The broker gets the message, and its confirmation is dropped. */
  async function unconfirmed() {
    const { topic, channel } = await rabbitQueue(url);
    const relay = await relayTo(url, (text) => (text.includes(CONFIRMED) ? "" : text));
    const started = openExecutor()({ url: relay.url, topic });
    await expect.poll(async () => (await channel.checkQueue(topic)).messageCount).toBe(1);
    return { ...started, relay };
  }

  test("a message whose confirmation never came is lost", async () => {
    const { relay, outcome } = await unconfirmed();
    relay.cut();
    expect(await outcome).toEqual({
      status: "failed",
      cause: "lost",
      error: expect.stringContaining("may or may not"),
    });
  });

  test("a cancel ends the wait for a confirmation", async () => {
    const { abort, outcome } = await unconfirmed();
    abort.abort();
    expect(await outcome).toEqual({ status: "canceled" });
  });

  test("a timeout ends the wait, and the retry has the same id", async () => {
    const { topic, channel } = await rabbitQueue(url);
    let confirmations = 0;
    const relay = await relayTo(url, (text) => (text.includes(CONFIRMED) && ++confirmations === 1 ? "" : text));
    const flow = `tasks:
  a:
    publish: { url: "${relay.url}", topic: ${topic}, body: hi }
    timeout: 3s
    retry: { attempts: 2, delay: 1ms }`;
    const { code, stdout } = await run(flow, {});
    expect(code, stdout).toBe(0);
    const [first, second] = [await channel.get(topic), await channel.get(topic)];
    expect(second.properties.messageId).toBe(first.properties.messageId);
  });

  test("a stale connection fails no task", async () => {
    const [{ topic }, relay, publish] = [await rabbitQueue(url), await relayTo(url), openExecutor()];
    await publish({ url: relay.url, topic }).outcome;
    for (const client of relay.clients) client.resetAndDestroy();
    expect(await publish({ url: relay.url, topic }).outcome).toEqual({ status: "succeeded", output: { id: "m1" } });
  });
});

test.each([
  [{ url: "amqp://169.254.0.1", topic: "t" }, "link-local"],
  [{ url: "http://a:b@169.254.0.1/1/q" }, "link-local"],
  [{ url: "redis://u:hunter2@h" }, "must start with kafka://"],
  [{ url: "amqp://127.0.0.1:1", topic: "t", body: "\ud800" }, "surrogate"],
])("%j fails before anything is dialed", async (input, error) => {
  expect(await openExecutor()(input).outcome).toEqual({ status: "failed", error: expect.stringContaining(error) });
});

test("openTest sends nothing, and gives a mock the settings", async () => {
  const flow =
    'inputs: { x: }\ntasks: { a: { publish: { url: "amqp://127.0.0.1:1", topic: t, body: "${{ inputs.x }}" } } }';
  const script = `const engine = await (await import("${pathToFileURL(join(ROOT, "dist/library/index.js"))}")).openTest();
    await engine.load(".");
    console.log((await engine.wait((await engine.start("f", { x: 1 })).id)).status);
    await engine.mock("f", "a", (input) => console.log(JSON.stringify(input)));
    await engine.wait((await engine.start("f", { x: { n: 2 } })).id);
    await engine.close();`;
  const cwd = tempFolder({ "f.yaml": flow, "test.mjs": script });
  const { stdout, stderr } = await startProcess(process.execPath, ["test.mjs"], { cwd }).ended;
  expect(stdout + stderr).toBe('succeeded\n{"url":"amqp://127.0.0.1:1","topic":"t","body":{"n":2}}\n');
});
