import { CONCURRENCY_LIMIT, RATE_LIMIT, WORKFLOWS, workflowOf } from "./workflows.js";

const READERS = 16;
/** How far a server's idea of the database's time may be from this machine's clock. */
const CLOCK_SLACK_MS = 250;

/** Reads every run back, and holds it against what the clients were told. */
export async function audit(load) {
  const { rows, runs, problems: ofRuns } = await readRuns(load);
  const { totalHits: stored } = await load.withClient((client) => client.json("GET", "/workflow/search?size=1"));
  const { deliveries, failures, cluster } = load;
  const isAccepted = ({ taskId }) => rows.get(taskId)?.status === "COMPLETED";
  // A worker that has been timed out no longer counts against the limit.
  const mostAtOnce = mostOverlapping(deliveries.filter((each) => each.type === "narrow" && isAccepted(each)));
  const paced = [...rows.values()].filter(({ taskType, startTime }) => taskType === "paced" && startTime > 0);
  const mostInWindow = mostOverlapping(
    paced.map(({ startTime }) => ({ fromMs: startTime, toMs: startTime + RATE_LIMIT.windowMs })),
  );
  return {
    figures: {
      "starts acknowledged": load.starts.size,
      "runs stored, with children": stored,
      "attempts handed to workers": deliveries.length,
      "results stored": deliveries.filter(isAccepted).length,
      "attempts timed out and retried": [...rows.values()].filter(({ status }) => status === "TIMED_OUT").length,
      "requests cut off by a kill": failures.filter(({ status }) => status === 0).length,
      "requests answered with 503": failures.filter(({ status }) => status === 503).length,
      [`most at once, of ${CONCURRENCY_LIMIT} allowed`]: mostAtOnce,
      [`most in a window, of ${RATE_LIMIT.count} allowed`]: mostInWindow,
    },
    problems: [
      ...ofRuns,
      ...(stored === runs ? [] : [`${stored} runs are stored, and ${runs} were started or called`]),
      ...deliveryProblems(deliveries, rows),
      ...(mostAtOnce > CONCURRENCY_LIMIT ? ["The concurrency limit was passed"] : []),
      ...(mostInWindow > RATE_LIMIT.count ? ["The rate limit was passed"] : []),
      ...failures.filter((failure) => !isExplained(failure, cluster.outages)).map(({ message }) => message),
      ...cluster.problems,
    ],
  };
}

async function readRuns(load) {
  const found = { rows: new Map(), runs: 0, problems: [] };
  async function read(client, id, name, input) {
    const run = await client.json("GET", `/workflow/${id}`);
    found.runs++;
    const problem = runProblem(run, WORKFLOWS[name], input);
    if (problem) found.problems.push(`The run ${id} of ${name} ${problem}`);
    for (const { taskId, taskType, status, startTime, endTime, outputData, subWorkflowId } of run?.tasks ?? []) {
      found.rows.set(taskId, { taskType, status, startTime, endTime, trail: outputData.trail });
      if (subWorkflowId) await read(client, subWorkflowId, "child", input);
    }
  }
  const unread = load.starts.entries();
  const readAll = async (client) => {
    for (const [number, id] of unread) await read(client, id, workflowOf(number), number);
  };
  await Promise.all(Array.from({ length: READERS }, () => load.withClient(readAll)));
  return found;
}

function runProblem(run, { references, trail }, input) {
  if (!run) return "is lost";
  const outline = run.tasks.map((row) => `${row.referenceTaskName}:${row.status}`).join(" ");
  if (run.status !== "COMPLETED") return `is ${run.status}: ${outline}`;
  const passed = run.tasks.filter(({ status }) => status !== "TIMED_OUT").map((row) => row.referenceTaskName);
  if (String(passed.sort()) !== String(references.toSorted())) return `did not pass each task once: ${outline}`;
  if (run.tasks.some(({ pollCount }) => pollCount > 1)) return "has an attempt that was claimed twice";
  return run.output.trail === trail(input) ? undefined : `has the output ${JSON.stringify(run.output)}`;
}

function* deliveryProblems(deliveries, rows) {
  const seen = new Set();
  for (const { taskId, trail, acknowledgedAt } of deliveries) {
    if (seen.has(taskId)) yield `The attempt ${taskId} was handed out twice`;
    seen.add(taskId);
    const row = rows.get(taskId);
    // A result is acknowledged and ignored when its attempt has timed out. One that timed out afterwards was lost.
    const wasLate = row?.status === "TIMED_OUT" && row.endTime <= acknowledgedAt + CLOCK_SLACK_MS;
    if (!wasLate && (row?.status !== "COMPLETED" || row.trail !== trail))
      yield `The acknowledged result of ${taskId} is lost: ${JSON.stringify(row)}`;
  }
}

/** Only a killed server may fail to answer, and only an outage may cause a 503. */
function isExplained({ status, sentMs, failedMs, wasKilled }, outages) {
  if (status === 0) return wasKilled;
  return status === 503 && outages.some(({ fromMs, toMs }) => failedMs >= fromMs && sentMs <= toMs);
}

function mostOverlapping(spans) {
  const edges = spans.flatMap(({ fromMs, toMs }) => [
    { atMs: fromMs, change: 1 },
    { atMs: toMs, change: -1 },
  ]);
  let [open, most] = [0, 0];
  for (const { change } of edges.sort((a, b) => a.atMs - b.atMs || a.change - b.change)) {
    open += change;
    most = Math.max(most, open);
  }
  return most;
}
