// The least that can answer the benchmark's calls durably: Baton's HTTP library and database drivers, one row for each run
// and task, one commit for all that arrives together, and no engine, history, timers or access control.
import { randomBytes } from "node:crypto";
import Fastify from "fastify";
import { STEPS } from "../../loads/relay.js";

/**
 * A store's `write` takes the rows `[id, input, output]` of runs and `[id, run, step, worker, input, output]` of tasks, and
 * commits them together. Of a row that is there already, it sets only the worker and the output.
 */
const [kind, place] = process.argv.slice(2);
const store = await (await import(`./${kind}.js`)).open(place);

const queue = [];
/** The step of each unfinished task, so that a result needs no read. */
const steps = new Map();
let lastTaskId = 0;
let batch;
let isWriting = false;

function committed(runs, tasks) {
  if (!batch) {
    batch = { runs: [], tasks: [], waiting: [] };
    setImmediate(commit);
  }
  batch.runs.push(...runs);
  batch.tasks.push(...tasks);
  return new Promise((resolve) => batch.waiting.push(resolve));
}

/** The next batch grows meanwhile. Two or four commits at once were no faster. */
async function commit() {
  if (!batch || isWriting) return;
  const { runs, tasks, waiting } = batch;
  [batch, isWriting] = [undefined, true];
  await store.write(runs, tasks);
  isWriting = false;
  void commit();
  for (const resolve of waiting) resolve();
}

/** Commits a new task with those other rows. Without a worker, it then joins the queue. */
async function schedule({ run, step, worker, inputData, text }, runs, tasks) {
  const taskId = ++lastTaskId;
  steps.set(taskId, step);
  await committed(runs, [...tasks, [taskId, run, step, worker, text, null]]);
  const task = { taskId, workflowInstanceId: run, referenceTaskName: `step${step}`, inputData };
  if (worker === null) queue.push(task);
  return task;
}

function report({ taskId, workflowInstanceId: run, workerId, outputData }, nextWorker) {
  const [step, text] = [steps.get(taskId), JSON.stringify(outputData)];
  steps.delete(taskId);
  const ended = [[taskId, null, null, workerId, null, text]];
  if (step === STEPS) return committed([[run, null, text]], ended);
  return schedule({ run, step: step + 1, worker: nextWorker, inputData: outputData, text }, [], ended);
}

const app = Fastify();
app.post("/api/metadata/*", async () => "");
app.post("/api/workflow", async ({ body }) => {
  const [run, text] = [Date.now().toString(16) + randomBytes(6).toString("hex"), JSON.stringify(body.input)];
  await schedule({ run, step: 1, worker: null, inputData: body.input, text }, [[run, text, null]], []);
  return run;
});
app.get("/api/tasks/poll/batch/:name", async ({ query }) => {
  const task = queue.shift();
  if (!task) return [];
  await committed([], [[task.taskId, null, null, query.workerid, null, null]]);
  return [task];
});
app.post("/api/tasks", ({ body }) => report(body, null).then(() => String(body.taskId)));
app.post("/api/tasks/update-v2", ({ body }) => report(body, body.workerId));
app.get("/api/workflow/:id", async ({ params }) => {
  const output = await store.readOutput(params.id);
  return { status: output === null ? "RUNNING" : "COMPLETED", output: JSON.parse(output) };
});
console.log(await app.listen({ host: "127.0.0.1", port: 0 }));
