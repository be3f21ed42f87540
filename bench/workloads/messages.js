import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { withBaton } from "../baton.js";
import { Connection } from "../connection.js";
import { inTurns } from "../loads/loads.js";
import { summarize } from "../summary.js";

const KEYS = 100;
const LOOK_MS = 200;
const PATIENCE_MS = 60_000;
const PUBLISHED_AT_ONCE = 1000;

const flowOn = (url, topic) => `
inputs: { n: { type: integer } }
triggers:
  manual: { manual: {} }
  order: { message: { url: "${url}", topic: ${topic} }, input: { n: "\${{ trigger.message.body.n }}" } }
tasks: { note: { set: { n: "\${{ inputs.n }}" } } }
outputs: { n: "\${{ inputs.n }}" }`;

/** Starts `size` runs of one flow in each round, in turns with `POST /v1/runs` and from a backlog in a broker. */
export async function messages({ db, broker: brokerUrl, size = 10_000, inFlight, ...options }) {
  if (!brokerUrl) throw new Error("The workload messages needs --broker, such as kafka://127.0.0.1:9092.");
  const { brokerFor } = await import("../../dist/tasks/brokers/table.js");
  const broker = await brokerFor(brokerUrl).load();

  async function publish(topic) {
    const { signal } = new AbortController();
    const publisher = await broker.publisher(brokerUrl, undefined, signal);
    const send = (n) => {
      const body = Buffer.from(JSON.stringify({ n }));
      return publisher.publish(
        { topic, id: randomUUID(), key: String(n % KEYS), headers: {}, body },
        AbortSignal.timeout(PATIENCE_MS),
      );
    };
    try {
      for (let first = 0; first < size; first += PUBLISHED_AT_ONCE)
        await Promise.all(
          Array.from({ length: Math.min(PUBLISHED_AT_ONCE, size - first) }, (_, at) => send(first + at)),
        );
    } finally {
      await publisher.close();
    }
  }

  async function measure({ name, url, key }) {
    const connections = Array.from({ length: inFlight }, () => new Connection(url, key));
    const [admin] = connections;

    /** Each round has a flow and a topic of its own. */
    const round = (prepare, start) => async () => {
      const flow = `bench_${randomUUID().slice(0, 8)}`;
      await prepare(flow);
      await start(flow);
      const rate = rateOf(await allRuns(admin, flow, size), size);
      await admin.request("DELETE", `/v1/flows/${flow}`);
      return rate;
    };
    const save = (flow) =>
      admin.request("POST", "/v1/flows", { file: `${flow}.yaml`, source: flowOn(brokerUrl, flow) });
    async function saveDisabled(flow) {
      await save(flow);
      await admin.request("POST", `/v1/triggers/${flow}/order/disable`, {});
    }
    function post(flow) {
      let next = 0;
      const postSome = async (connection) => {
        while (next < size) await connection.request("POST", "/v1/runs", { flow, input: { n: next++ } });
      };
      return Promise.all(connections.map(postSome));
    }

    try {
      const [posted, read, ratios] = await inTurns([round(saveDisabled, post), round(publish, save)], options);
      return {
        title: `Starting runs from ${brokerFor(brokerUrl).name}: ${name}`,
        figures: [
          summarize("POST /v1/runs", "runs/s", posted),
          summarize("Messages", "runs/s", read),
          summarize("Ratio", "times", ratios),
        ],
      };
    } finally {
      for (const connection of connections) connection.close();
    }
  }
  return withBaton(db, measure);
}

async function allRuns(connection, flow, size) {
  const get = async (path) => JSON.parse(await connection.request("GET", path));
  // The record numbers its entries, which is cheaper to ask than a count of runs.
  const started = async () => (await get(`/v1/triggers/${flow}/order?limit=1`)).record[0]?.entry ?? 0;
  const { enabled } = await get(`/v1/triggers/${flow}/order?limit=1`);
  for (let [count, sinceMs] = [0, Date.now()]; enabled && count < size; await sleep(LOOK_MS)) {
    const now = await started();
    if (now > count) [count, sinceMs] = [now, Date.now()];
    if (Date.now() - sinceMs > PATIENCE_MS) throw new Error(`Only ${count} of ${size} messages were taken`);
  }
  const runs = [];
  for (;;) {
    const page = await get(`/v1/runs?flow=${flow}&limit=1000${runs.length > 0 ? `&before=${runs.at(-1).id}` : ""}`);
    if (page.length === 0) return runs;
    runs.push(...page);
  }
}

/** From the first run's start to the last one's, which leaves out how long a consumer takes to connect. */
function rateOf(runs, size) {
  const outputs = runs.map(({ output }) => output?.n).sort((a, b) => a - b);
  if (outputs.length !== size || outputs.some((n, at) => n !== at))
    throw new Error(`${size} runs were due, each with its own number as its output, and ${runs.length} have others`);
  const [lastMs, firstMs] = [runs[0], runs.at(-1)].map(({ startedAt }) => Date.parse(startedAt));
  return (1000 * size) / (lastMs - firstMs);
}
