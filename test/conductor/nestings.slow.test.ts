import { expect, test } from "vitest";
import { openDriver, sliceAt } from "./driver.ts";
import { randomFrom, randomWorkflow } from "./random-workflow.ts";

/** `NESTING_SEEDS=5000` looks further. */
const SEEDS = Number(process.env.NESTING_SEEDS ?? 25);
const MAX_STEPS = 500;
const isOpen = ({ status }) => status === "SCHEDULED" || status === "IN_PROGRESS";
const isOurs = ({ taskType }) => taskType === "work" || taskType === "HUMAN";

/** Plays workflows on one server. With `reloads`, the server reads each run from its store for every event. */
async function openPlayer(reloads) {
  const api = await openDriver();
  if (reloads) api.server.runtime.committer.parts.cache.add = () => {};
  await api.defineTasks({ name: "work", retryDelaySeconds: 0 });

  /** The rows of a workflow and its children, each with a path. */
  async function rowsOf(id, prefix = "") {
    const { status, tasks } = await api.workflow(id);
    const open = tasks.filter(isOpen).map((row) => row.referenceTaskName);
    expect(open, `the open rows of a ${status} workflow`).toEqual(status === "RUNNING" ? [...new Set(open)] : []);
    const rows = [];
    for (const row of tasks) {
      const path = prefix + row.referenceTaskName;
      rows.push({ ...row, path });
      if (row.subWorkflowId && !row.retried) rows.push(...(await rowsOf(row.subWorkflowId, `${path}/`)));
    }
    return rows;
  }

  /** Answers open tasks in a random order until the workflow ends. `mishap` may act in place of a success. */
  async function play(id, below, trace, mishap = undefined) {
    for (let step = 0; step < MAX_STEPS; step++) {
      const rows = await rowsOf(id);
      trace.push(rows.map(({ path, status, retryCount }) => `${path}#${retryCount}:${status}`).join(" "));
      const open = rows.filter((row) => isOpen(row) && isOurs(row));
      if (open.length === 0) {
        expect(await api.status(id), `nothing is left to answer in ${trace.at(-1)}`).not.toBe("RUNNING");
        return rows;
      }
      const task = open[below(open.length)];
      if (!(await mishap?.(task))) await api.update(task, "COMPLETED");
    }
    throw new Error("The workflow does not end");
  }
  return { api, play };
}

/** Lets the workflow fail and brings it back, several times, and then lets it succeed. Gives all that was seen. */
async function playWithMishaps({ api, play }, seed, done) {
  const below = randomFrom(seed);
  const trace = [];
  const id = await api.run(randomWorkflow(below));
  const pathsOf = (rows) => [...new Set(rows.map(({ path }) => path))].sort();
  const wanted = pathsOf(await play(await api.start(), below, []));

  async function mishap(task) {
    const roll = below(24);
    if (roll === 0) await api.terminate(id);
    else if (roll <= 4) await api.update(task, roll === 1 ? "FAILED_WITH_TERMINAL_ERROR" : "FAILED");
    return roll <= 4;
  }
  async function operate(on, action, row = undefined) {
    trace.push(`${action} ${row?.path ?? ""}`);
    const body = action === "rerun" ? { reRunFromTaskId: row.taskId } : undefined;
    const { status } = await api.send("POST", `/workflow/${on}/${action}`, body);
    expect(status).toBeLessThan(500);
    await api.clock.rest();
    if (status < 300) done.add(`${action.split("?")[0]}${on === id ? "" : " of a child"}`);
  }

  for (let round = 0; round < 3; round++) {
    const rows = await play(id, below, trace, mishap);
    const row = rows[below(rows.length)];
    const action = ["retry", "retry?resumeSubworkflowTasks=true", "rerun", "rerun", "rerun", "restart"][below(6)];
    const failed = rows.findLast(({ status }) => status.startsWith("FAILED")) ?? row;
    await operate(below(3) ? (action.startsWith("retry") ? failed : row).workflowInstanceId : id, action, row);
  }
  let rows = await play(id, below, trace);
  if ((await api.status(id)) !== "COMPLETED") {
    await operate(id, "retry");
    rows = await play(id, below, trace);
  }
  expect(await api.status(id), trace.join("\n")).toBe("COMPLETED");
  // A child that was forgiven its failure, or that failed by itself later, need not have all its rows.
  const forgiven = rows.filter((row) => row.subWorkflowId && row.workflowTask.optional).map(({ path }) => `${path}/`);
  const counted = (paths) => paths.filter((path) => !forgiven.some((prefix) => path.startsWith(prefix)));
  expect(counted(pathsOf(rows)), trace.join("\n")).toEqual(counted(wanted));
  if (wanted.some((path) => /__\d+__\d/.test(path))) done.add("a loop in a loop");
  return trace;
}

test.each([undefined, 3])(
  "every nesting ends with all its tasks done, after any failure, retry or rerun, cached or not, in slices of %s",
  {
    timeout: SEEDS * 6000,
  },
  async (slice) => {
    sliceAt(slice);
    const [cached, reloaded] = [await openPlayer(false), await openPlayer(true)];
    const done = new Set();
    for (let seed = 1; seed <= SEEDS; seed++) {
      try {
        expect(await playWithMishaps(reloaded, seed, done)).toEqual(await playWithMishaps(cached, seed, done));
      } catch (error) {
        error.message = `Seed ${seed}: ${error.message}`;
        throw error;
      }
    }
    const actions = ["retry", "rerun", "restart"];
    expect(done).toEqual(
      new Set([...actions.flatMap((action) => [action, `${action} of a child`]), "a loop in a loop"]),
    );
  },
);
