// The least that can answer the benchmark's calls durably: Baton's HTTP and SQLite libraries at Baton's settings, one row
// for each run and task, one commit for all that arrives together, and no engine, history, timers or access control.
import { randomBytes } from "node:crypto";
import Sqlite from "better-sqlite3";
import Fastify from "fastify";
import { STEPS } from "../loads/relay.js";

const db = new Sqlite(process.argv[2]);
db.pragma("journal_mode = WAL");
db.pragma("synchronous = FULL");
db.exec(`CREATE TABLE runs (id TEXT PRIMARY KEY, status TEXT, input TEXT, output TEXT);
  CREATE TABLE tasks (id INTEGER PRIMARY KEY, run TEXT, step INTEGER, worker TEXT, input TEXT, output TEXT)`);
const addRun = db.prepare("INSERT INTO runs VALUES (?, 'RUNNING', ?, NULL)");
const endRun = db.prepare("UPDATE runs SET status = 'COMPLETED', output = ? WHERE id = ?");
const readRun = db.prepare("SELECT status, output FROM runs WHERE id = ?");
const addTask = db.prepare("INSERT INTO tasks VALUES (NULL, ?, ?, ?, ?, NULL)");
const claimTask = db.prepare("UPDATE tasks SET worker = ? WHERE id = ?");
const endTask = db.prepare("UPDATE tasks SET output = ? WHERE id = ? RETURNING step").pluck();

const queue = [];
let batch = [];
const applyAll = db.transaction((writes) => writes.map(({ write }) => write()));

function committed(write) {
  if (batch.length === 0) setImmediate(commit);
  return new Promise((resolve) => batch.push({ write, resolve }));
}

function commit() {
  const writes = batch;
  batch = [];
  for (const [index, value] of applyAll(writes).entries()) writes[index].resolve(value);
}

function schedule(run, step, inputData, worker = null) {
  const taskId = addTask.run(run, step, worker, JSON.stringify(inputData)).lastInsertRowid;
  const task = { taskId, workflowInstanceId: run, referenceTaskName: `step${step}`, inputData };
  if (worker === null) queue.push(task);
  return task;
}

function report({ taskId, workflowInstanceId: run, outputData }, nextWorker) {
  const output = JSON.stringify(outputData);
  const step = endTask.get(output, taskId);
  return step < STEPS ? schedule(run, step + 1, outputData, nextWorker) : void endRun.run(output, run);
}

const app = Fastify();
app.post("/api/metadata/*", async () => "");
app.post("/api/workflow", ({ body }) =>
  committed(() => {
    const id = Date.now().toString(16) + randomBytes(6).toString("hex");
    addRun.run(id, JSON.stringify(body.input));
    schedule(id, 1, body.input);
    return id;
  }),
);
app.get("/api/tasks/poll/batch/:name", ({ query }) =>
  committed(() => {
    const tasks = queue.splice(0, 1);
    for (const { taskId } of tasks) claimTask.run(query.workerid, taskId);
    return tasks;
  }),
);
app.post("/api/tasks", ({ body }) => committed(() => report(body)).then(() => String(body.taskId)));
app.post("/api/tasks/update-v2", ({ body }) => committed(() => report(body, body.workerId)));
app.get("/api/workflow/:id", async ({ params }) => {
  const { status, output } = readRun.get(params.id);
  return { status, output: JSON.parse(output) };
});
console.log(await app.listen({ host: "127.0.0.1", port: 0 }));
