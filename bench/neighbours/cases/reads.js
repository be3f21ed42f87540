import { expectSame, FLOW, onBoth, saveEcho, task } from "../dialects.js";
import { MB, range, rows } from "../payloads.js";

const STORED_RUNS = 40;
const PARTS = 10;

const search = (api, pick) => ({
  async prepare({ client }) {
    await saveEcho(client, api, "stored");
    const data = JSON.stringify(rows(2 * MB));
    for (const n of range(STORED_RUNS))
      await client.request(...api.starting("stored", `{"data":${data},"tag":"needle${n}x"}`));
    await client.ended("stored");
  },
  async run(trial) {
    const { client } = trial;
    const find = pick(
      async (text) => (await client.get(`/v1/runs?text=${text}`)).map(({ output }) => output.tag),
      async (text) =>
        (await client.get(`/api/workflow/search?freeText=${text}`)).results.map(
          ({ output }) => /needle\w+/.exec(output)?.[0],
        ),
    );
    expectSame("What was found", await trial.timed("Finding the oldest run", () => find("needle0x")), ["needle0x"]);
    expectSame("What was found", await trial.timed("Finding nothing", () => find("nowhere")), []);
    if (api !== FLOW) return;
    const { total } = await trial.timed("Counting by an input", () =>
      client.get("/v1/runs/count?input=tag%3Dneedle7x"),
    );
    expectSame("The count", total, 1);
  },
});

const readRun = (api, pick) => ({
  async prepare({ client }) {
    const names = range(PARTS, (n) => `part${n}`);
    const flow = {
      tasks: Object.fromEntries(names.map((name) => [name, { worker: "part" }])),
      outputs: { done: true },
    };
    const tasks = names.map((name) => task(name, "SIMPLE", {}, { name: "part" }));
    await api.save(client, "big", pick(flow, { tasks, outputParameters: { done: true } }));
    const id = await api.start(client, "big");
    const data = rows(5 * MB);
    for (const n of range(PARTS)) {
      const [{ attempt, claim }] = (await client.post("/v1/work", { queue: "part", waitMs: 30_000 })).tasks;
      await client.post("/v1/work", { results: [{ attempt, claim, status: "succeeded", output: { n, data } }] });
    }
    await client.outputOf("big");
    return { id, length: data.length };
  },
  async run(trial, { id, length }) {
    const path = pick(`/v1/runs/${id}`, `/api/workflow/${id}`);
    const run = JSON.parse(await trial.timed("The read", () => trial.client.request("GET", path)));
    const outputs = (run.attempts ?? run.tasks).map(({ output, outputData }) => output ?? outputData);
    expectSame(
      "The outputs' sizes",
      outputs.map(({ n, data }) => [n, data.length]),
      range(PARTS, (n) => [n, length]),
    );
  },
});

const checkDraft = (api, pick) => ({
  async run(trial) {
    const names = range(10_000, (n) => `t${n}`);
    // The last task has a mistake, which shows that the whole draft was read.
    const flow = `tasks:\n${names.map((name, n) => `  ${name}: { ${n === 9999 ? "dleay" : "delay"}: 1s }\n`).join("")}`;
    const tasks = names.map((name, n) => task(n === 9999 ? "t9998" : name, "NOOP"));
    const source = pick(flow, api.saving("draft", { tasks })[2].toString());
    const draft = { source, dialect: pick("flow", "conductor") };
    const { problems } = await trial.timed("The check", () => trial.client.post("/v1/drafts/check", draft));
    const mistake = pick("dleay", "t9998");
    expectSame(
      "Whether each problem is the mistake",
      problems.map(({ message }) => message.includes(mistake)),
      [true],
    );
  },
});

export const READS = {
  ...onBoth("search", `A search for text among ${STORED_RUNS} runs of 2 MB`, search),
  ...onBoth("read-run", "Reading a run of 50 MB", readRun),
  ...onBoth("check-draft", "Checking a draft of 10,000 tasks", checkDraft),
};
