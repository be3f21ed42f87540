// Each limit of docs/cli.md at its default, passed and then reached. The slots have a file of their own.
import { forkInput } from "../../loads/wide.js";
import { expectLimit, expectSame, FLOW, onBoth, saveEcho, task } from "../dialects.js";
import { MIB, range, rows } from "../payloads.js";
import { brackets, expectRefused } from "./bodies.js";
import { playWide, saveWide } from "./wide.js";

async function expectFailed(client, flow, limit) {
  const { status, error } = await client.ended(flow);
  expectSame(`The run past ${limit}`, status, "failed");
  expectLimit(error, limit);
}

async function outputAfterStart(client, api, name, input) {
  await api.start(client, name, input);
  return client.outputOf(name);
}

/** `data` gives a run's input, as JSON text, for a size. */
const onInput = (limit, data, legal, past) => (api) => ({
  prepare: ({ client }) => saveEcho(client, api, "echo"),
  async run(trial) {
    const request = (size) => api.starting("echo", `{"tag":"legal","data":${data(size)}}`);
    await expectRefused(trial, request(past), limit);
    await trial.client.request(...request(legal));
    expectSame("The output", await trial.client.outputOf("echo"), { tag: "legal" });
    expectSame("The number of runs", await trial.client.count("echo"), 1);
  },
});

/** `define` gives a definition of a size, whose output has that `size`. */
const onDefinition = (api, limit, define, legal, past) => ({
  async run(trial) {
    const { client } = trial;
    await expectRefused(trial, api.saving("large", define(past)), limit);
    await trial.timed("Saving at the limit", () => api.save(client, "large", define(legal)));
    expectSame("The output", await trial.timed("Its run", () => outputAfterStart(client, api, "large")), {
      size: legal,
    });
  },
});

const chain = (size) =>
  `vars: { n: 0 }\noutputs: { size: "\${{ vars.n }}" }\ntasks:\n${range(size, (n) => `  t${n}: { set: { n: ${n + 1} } }\n`).join("")}`;

const conductorChain = (size) => ({
  tasks: range(size, (n) => task(`t${n}`, "SET_VARIABLE", { n: n + 1 })),
  outputParameters: { size: "${workflow.variables.n}" },
});

/** Each item is two symbols. */
const longList = (size) => ({
  vars: { list: range(size, () => 1) },
  tasks: { rest: { delay: "0ms" } },
  outputs: { size: "${{ vars.list.length }}" },
});

/** Each item is six symbols. */
const manyExpressions = (size) => ({
  tasks: [task("keep", "SET_VARIABLE", { list: range(size, () => "${workflow.version}") })],
  outputParameters: { size: "${workflow.variables.list.length()}" },
});

const nestedGroups = (size) => ({
  vars: { n: 0 },
  tasks: range(size).reduce((tasks, n) => ({ [`g${n}`]: { group: { tasks } } }), { inner: { set: { n: size } } }),
  outputs: { size: "${{ vars.n }}" },
});

const yearly = (n) => `${n % 60} ${Math.floor(n / 60)} 1 1 *`;
const sized = (size, more) => ({ tasks: { rest: { delay: "0ms" } }, outputs: { size }, ...more });

const manyTriggers = (size) =>
  sized(size, {
    triggers: Object.fromEntries(
      range(size, (n) => [`t${n}`, n === 0 ? { manual: {} } : { schedule: { cron: yearly(n), zone: "Europe/Paris" } }]),
    ),
  });

/** Each calendar has 10,000 days. */
const manyDays = (size) =>
  sized(size, { calendars: Object.fromEntries(range(size, (n) => [`c${n}`, ["2030-01-01..2057-05-18"]])) });

const LISTED = 5000;

const definitionList = {
  title: "The longest list of Conductor's task definitions",
  async run(trial) {
    const saving = (size) => ["POST", "/api/metadata/taskdefs", range(size, (n) => ({ name: `t${n}` }))];
    await trial.refusal(0, async () =>
      expectSame("The answer to a longer one", (await trial.client.send(...saving(LISTED + 1))).status, 400),
    );
    await trial.timed("Saving it", () => trial.client.request(...saving(LISTED)));
    expectSame("The definitions", (await trial.client.get("/api/metadata/taskdefs")).length, LISTED);
  },
};

const CALLS = 64;

const nestedCalls = (api, pick) => ({
  async prepare({ client }) {
    const triggers = { first: { manual: {} }, called: { workflow: {} } };
    const last = pick(
      { triggers, tasks: { rest: { delay: "0ms" } }, outputs: { found: true } },
      { tasks: [task("rest", "NOOP")], outputParameters: { found: true } },
    );
    const calling = (name) =>
      pick(
        { triggers, tasks: { down: { call: name } }, outputs: { found: "${{ tasks.down.output.found }}" } },
        {
          tasks: [task("down", "SUB_WORKFLOW", {}, { subWorkflowParam: { name, version: 1 } })],
          outputParameters: { found: "${down.output.found}" },
        },
      );
    for (const n of range(CALLS + 2)) await api.save(client, `calls${n}`, n === 0 ? last : calling(`calls${n - 1}`));
  },
  async run({ client }) {
    await api.start(client, `calls${CALLS + 1}`);
    expectSame("The run past nesting", (await client.ended(`calls${CALLS + 1}`)).status, "failed");
    expectLimit(
      (await client.get("/v1/runs?status=failed")).map(({ error }) => error).find((error) => error.includes("limit")),
      "nesting",
    );
    expectSame("The output", await outputAfterStart(client, api, `calls${CALLS}`), { found: true });
  },
});

/** Gives a run outputs of 9 MiB, made of records with these fields besides, until it fails. */
const growingRun = (fields, leastOutputs, expectEnd) => (api, pick) => ({
  seconds: 90,
  prepare({ client }) {
    const names = range(30, (n) => `part${n}`);
    const flow = { tasks: Object.fromEntries(names.map((name) => [name, { worker: "part" }])) };
    return api.save(
      client,
      "big",
      pick(flow, { tasks: names.map((name) => task(name, "SIMPLE", {}, { name: "part" })) }),
    );
  },
  async run(trial) {
    const { client } = trial;
    const output = JSON.stringify({ data: rows(9 * MIB, fields) });
    await api.start(client, "big");
    let answered = 0;
    while ((await client.count("big", "running")) > 0) {
      for (const { attempt, claim } of (await client.post("/v1/work", { queue: "part", waitMs: 1000 })).tasks) {
        const result = `{"attempt":"${attempt}","claim":${claim},"status":"succeeded","output":${output}}`;
        await client.post("/v1/work", Buffer.from(`{"results":[${result}]}`));
        answered++;
      }
    }
    await expectEnd(client);
    trial.figure("Outputs of 9 MiB until the run failed", answered);
    // The server only estimates a value's size.
    if (answered < leastOutputs) throw new Error(`The run failed at ${9 * answered} MiB`);
  },
});

const runBytes = growingRun({ note: "n".repeat(600) }, 25, (client) => expectFailed(client, "big", "run-bytes"));

/** Parsed, 256 MiB of small records would take nearly the whole heap. */
const runMemory = growingRun({}, 12, async (client) => {
  const { status, error } = await client.ended("big");
  expectSame("The run past the heap", [status, error?.includes("--max-old-space-size")], ["failed", true]);
});

const fanOut = (api) => ({
  seconds: 120,
  prepare: ({ client }) => Promise.all([saveWide(client, api), saveEcho(client, api, "echo")]),
  async run(trial) {
    const input = JSON.stringify(forkInput(100_001));
    // The request is legal, and is stored before its run fails. A server's first of this size doubles V8's young generation.
    const storing = await trial.growthMiB(() =>
      trial.client.request(...api.starting("echo", `{"tag":0,"data":${input}}`)),
    );
    trial.figure("The memory for the same input to a run that does not fan out", storing, "MiB");
    const request = api.starting("wide", input);
    await trial.refusal(request[2].length, async () => {
      // Counting runs would start a reader, and its time is not the refusal's.
      await trial.client.request(...request);
      await trial.client.until(async () => (await trial.client.get("/v1/runs?flow=wide&status=failed")).length);
    });
    await expectFailed(trial.client, "wide", "fan-out");
    await playWide(trial, api, 100_000);
  },
});

const visits = {
  title: "The limit visits",
  prepare: ({ client }) =>
    FLOW.save(client, "loop", {
      inputs: { rounds: {} },
      vars: { n: 0 },
      tasks: { step: { set: { n: "${{ vars.n + 1 }}" } } },
      edges: ["manual -> step", { from: "step", to: "step", if: "vars.n < inputs.rounds" }],
      outputs: { n: "${{ vars.n }}" },
    }),
  async run({ client }) {
    await FLOW.start(client, "loop", { rounds: 10_001 });
    await expectFailed(client, "loop", "visits");
    expectSame("The output", await outputAfterStart(client, FLOW, "loop", { rounds: 10_000 }), { n: 10_000 });
  },
};

const LOG_MIB = 50;

/** The number of x's that a run's log has kept, and the rest of its text. */
async function readLog(client, id) {
  const log = { kept: 0, rest: "" };
  for (let page = { next: 0, more: true }; page.more; ) {
    page = await client.get(`/v1/runs/${id}/logs?after=${page.next}`);
    for (const { stream, text } of page.entries) {
      const rest = stream === "baton" ? text : text.replace(/x+/g, "");
      log.kept += text.length - rest.length;
      log.rest += rest;
    }
  }
  return log;
}

async function printToLog(client, mib) {
  const run = `head -c ${mib * MIB} /dev/zero | tr '\\0' x; echo END`;
  await FLOW.save(client, "loud", { tasks: { print: { run } } });
  const id = await FLOW.start(client, "loud");
  await client.outputOf("loud");
  const log = await readLog(client, id);
  if (!log.rest.includes("END")) throw new Error("The log has lost its end");
  return log;
}

async function postToLog(client, api, mib) {
  const id = await api.start(client, "loud");
  const [{ attempt }] = (await client.post("/v1/work", { queue: "print", waitMs: 30_000 })).tasks;
  const [entry, refusals] = [Buffer.alloc(MIB, "x"), []];
  for (let left = mib; left > 0; left--) {
    const { status, text } = await client.send("POST", `/api/tasks/${attempt}/log`, entry);
    if (status >= 300) refusals.push(text);
  }
  const { kept, rest } = await readLog(client, id);
  return { kept, rest: rest + refusals.join() };
}

const logBytes = (api, pick) => ({
  prepare: pick(undefined, ({ client }) => api.save(client, "loud", { tasks: [task("print", "SIMPLE")] })),
  async run({ client }) {
    const log = (mib) => (api === FLOW ? printToLog(client, mib) : postToLog(client, api, mib));
    const { kept, rest } = await log(LOG_MIB + 10);
    expectLimit(rest, "log-bytes");
    if (kept < (LOG_MIB - 2) * MIB || kept > (LOG_MIB + 1) * MIB) throw new Error(`The log has kept ${kept} bytes`);
    expectSame("The size of a log within the limit", (await log(LOG_MIB - 1)).kept, (LOG_MIB - 1) * MIB);
  },
});

const onScript = (limit, legal, result, past) => (api, pick) => ({
  async prepare({ client }) {
    for (const [name, script] of Object.entries({ legal, past })) {
      const inline = task("work", "INLINE", { evaluatorType: "graaljs", expression: `(function () { ${script} })()` });
      const flow = { tasks: { work: { script } }, outputs: { result: "${{ tasks.work.output }}" } };
      await api.save(client, name, pick(flow, { tasks: [inline] }));
    }
  },
  async run(trial) {
    const { client } = trial;
    await trial.timed("Until the script was stopped", async () => {
      await api.start(client, "past");
      await expectFailed(client, "past", limit);
    });
    expectSame(
      "The output",
      await trial.timed("A script within the limit", () => outputAfterStart(client, api, "legal")),
      { result },
    );
  },
});

const filling = (mib) =>
  `const kept = []; while (kept.length < ${mib}) kept.push(new Uint8Array(${MIB}).fill(1)); return kept.length;`;
const counting = "let n = 0; while (n < 10000000) n++; return n;";
const limitCase = (name, define) => onBoth(name, `The limit ${name}`, define);

export const LIMITS = {
  ...limitCase(
    "payload-bytes",
    onInput("payload-bytes", (bytes) => JSON.stringify(rows(bytes)), 10 * MIB - 100, 10 * MIB + 100),
  ),
  ...limitCase("run-bytes", runBytes),
  ...onBoth("run-memory", "A run that outgrows the heap", runMemory),
  // The request and its input are two levels.
  ...limitCase("json-depth", onInput("json-depth", brackets, 198, 201)),
  ...limitCase("tasks", (api, pick) => onDefinition(api, "tasks", pick(chain, conductorChain), 10_000, 10_001)),
  ...limitCase("symbols", (api, pick) =>
    onDefinition(api, "symbols", ...pick([longList, 499_000, 500_001], [manyExpressions, 166_000, 167_000])),
  ),
  triggers: { title: "The limit triggers", ...onDefinition(FLOW, "triggers", manyTriggers, 1000, 1001) },
  "calendar-days": { title: "The limit calendar-days", ...onDefinition(FLOW, "calendar-days", manyDays, 25, 26) },
  "definition-list": definitionList,
  nesting: { title: "The limit nesting, by groups", ...onDefinition(FLOW, "nesting", nestedGroups, 64, 65) },
  ...onBoth("nesting-calls", "The limit nesting, by calls", nestedCalls),
  ...limitCase("fan-out", fanOut),
  visits,
  ...limitCase("log-bytes", logBytes),
  ...limitCase("script-ms", onScript("script-ms", counting, 10_000_000, "for (;;);")),
  ...limitCase("script-bytes", onScript("script-bytes", filling(56), 56, filling(72))),
};
