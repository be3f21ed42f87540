import { once } from "node:events";
import { createServer } from "node:http";
import { availableParallelism } from "node:os";
import { text } from "node:stream/consumers";
import { CONDUCTOR, expectSame, FLOW, onBoth, task } from "../dialects.js";
import { range } from "../payloads.js";

const SLOTS_EACH = 256;
const HOLD_MS = 2000;
const BEGIN_MS = 1000;

/** Answers `/hold/GROUP?n=` after a while and anything else at once. It keeps the alerts, and each group's most at once. */
async function openService({ defer }) {
  const service = { held: {}, most: {}, alerts: [] };
  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, service.url);
    const [, action, group] = pathname.split("/");
    const answer = () => response.setHeader("content-type", "application/json").end(`{"n":${searchParams.get("n")}}`);
    if (action === "alert") service.alerts.push({ atMs: Date.now(), body: await text(request).catch(String) });
    if (action !== "hold") return answer();
    service.held[group] = (service.held[group] ?? 0) + 1;
    service.most[group] = Math.max(service.most[group] ?? 0, service.held[group]);
    setTimeout(() => {
      service.held[group]--;
      answer();
    }, HOLD_MS).unref();
  });
  await once(server.listen(0, "127.0.0.1", 2048), "listening");
  defer(() => server.close().closeAllConnections());
  return Object.assign(service, { url: `http://127.0.0.1:${server.address().port}` });
}

const spin = (isSlow) => `let sum = 0; for (let i = 0; i < ${isSlow ? 5_000_000 : 0}; i++) sum += i;`;

/** Each kind of work as a flow's task and as Conductor's, slow or instant. `read` finds the item's number in an output. */
const COMMANDS = {
  count: 3 * SLOTS_EACH,
  flow: (isSlow) => ({
    run: `echo "$N"; date +%s%3N; sleep ${isSlow ? HOLD_MS / 1000 : 0}; date +%s%3N`,
    env: { N: "${{ item }}" },
    parse: "lines",
  }),
  read: ([n]) => Number(n),
};
const REQUESTS = {
  count: 3 * SLOTS_EACH,
  flow: (isSlow, url) => ({ http: `${url}/${isSlow ? "hold" : "now"}/flow?n=\${{ item }}` }),
  conductor: (isSlow, url, n) => [
    "HTTP",
    { http_request: { uri: `${url}/${isSlow ? "hold" : "now"}/conductor?n=${n}`, method: "GET", readTimeOut: 30_000 } },
  ],
  read: (output) => (output.response ?? output).body.n,
};
const SCRIPTS = {
  count: 15 * Math.min(availableParallelism(), 4),
  flow: (isSlow) => ({ script: `${spin(isSlow)} return { result: item };` }),
  conductor: (isSlow, _url, n) => [
    "INLINE",
    { evaluatorType: "graaljs", n, expression: `(function () { ${spin(isSlow)} return $.n; })()` },
  ],
  read: ({ result }) => result,
};

function saveMany(client, api, name, { work, count, isSlow, url }) {
  if (api === FLOW) {
    const all = { each: { in: range(count), parallel: true, tasks: { work: work.flow(isSlow, url) } } };
    return api.save(client, name, { tasks: { all }, outputs: { all: "${{ tasks.all.output }}" } });
  }
  const forkTasks = range(count, (n) => [task(`work${n}`, ...work.conductor(isSlow, url, n))]);
  const joinOn = range(count, (n) => `work${n}`);
  return api.save(client, name, {
    tasks: [task("all", "FORK_JOIN", {}, { forkTasks }), task("join", "JOIN", {}, { joinOn })],
  });
}

async function checkedOutputs(client, api, name, work, count) {
  const output = await client.outputOf(name);
  const outputs = api === FLOW ? output.all : range(count, (n) => output[`work${n}`]);
  expectSame(`The outputs of ${name}`, outputs.map(work.read), range(count));
  return outputs;
}

async function endsOf(client, id) {
  const { attempts } = await client.get(`/v1/runs/${id}`);
  return attempts.filter(({ task }) => task.startsWith("work")).map(({ endedAt }) => Date.parse(endedAt));
}

const flood = (work) => (api) => ({
  async prepare(trial) {
    const service = await openService(trial);
    const { url } = service;
    await saveMany(trial.client, api, "flood", { work, count: work.count, isSlow: true, url });
    await saveMany(trial.client, api, "second", { work, count: 1, isSlow: false, url });
    await FLOW.save(trial.client, "broken", {
      tasks: { stop: { fail: "On purpose" } },
      alerts: { chat: { webhook: `${url}/alert` } },
    });
    return service;
  },
  async run(trial, service) {
    const { client } = trial;
    // Conductor's API may answer a start only when its scripts have ended, so none is waited for yet.
    const start = (name) => api.start(client, name).catch(trial.end);
    const flooding = start("flood");
    await client.until(() => client.count("flood"));
    await client.until(() => Object.values(service.held).includes(SLOTS_EACH), 500);
    const following = start("second");
    await client.until(() => client.count("second"));
    const queuedMs = Date.now();
    const brokenId = await FLOW.start(client, "broken");
    const failedMs = Date.now();

    const alert = await client.until(() => service.alerts[0]);
    expectSame("The alert's run", JSON.parse(alert.body).run, brokenId);
    trial.target("The alert's wait", Math.max(alert.atMs - failedMs, 0), "ms", BEGIN_MS);

    await checkedOutputs(client, api, "second", work, 1);
    await checkedOutputs(client, api, "flood", work, work.count);
    // The second flow's task is instant, so its end stands for its beginning.
    const [beganMs] = await endsOf(client, await following);
    const freed = (await endsOf(client, await flooding)).filter((endMs) => endMs >= queuedMs);
    const firstFreeMs = Math.min(...freed);
    if (!(Math.max(...freed) - firstFreeMs > 1.5 * BEGIN_MS))
      throw new Error("The flood was too short to keep anyone waiting");
    trial.figure("Slots that went to the flood first", freed.filter((endMs) => endMs < beganMs).length);
    trial.target("The second flow's wait after a slot came free", Math.max(beganMs - firstFreeMs, 0), "ms", BEGIN_MS);
  },
});

const OVER_SLOTS = SLOTS_EACH + 44;

function judgeSlots(trial, name, most) {
  trial.target(name, most, "", SLOTS_EACH);
  if (most < SLOTS_EACH) trial.untried(`Only ${most} of the ${SLOTS_EACH} slots were in use at once.`);
}

async function commandSlots(trial) {
  const { client } = trial;
  await saveMany(client, FLOW, "many", { work: COMMANDS, count: OVER_SLOTS, isSlow: true });
  await FLOW.start(client, "many");
  const spans = (await checkedOutputs(client, FLOW, "many", COMMANDS, OVER_SLOTS)).map((lines) => lines.map(Number));
  const goingAt = (atMs) => spans.filter(([, fromMs, toMs]) => fromMs <= atMs && atMs < toMs).length;
  judgeSlots(trial, "Commands at once", Math.max(...spans.map(([, fromMs]) => goingAt(fromMs))));
}

async function httpSlots(trial) {
  const { client } = trial;
  const { url, most } = await openService(trial);
  const apis = Object.entries({ flow: FLOW, conductor: CONDUCTOR });
  for (const [name, api] of apis)
    await saveMany(client, api, name, { work: REQUESTS, count: OVER_SLOTS, isSlow: true, url });
  for (const [name, api] of apis) await api.start(client, name);
  for (const [name, api] of apis) {
    await checkedOutputs(client, api, name, REQUESTS, OVER_SLOTS);
    judgeSlots(trial, `Requests at once (${name})`, most[name]);
  }
}

const LARGE_LENGTH = 10_000_000;

/** As many runs as there are slots, whose tasks all give a large output at the same time. */
const largeOutputs = (workOf) => ({
  seconds: 400,
  async run(trial) {
    const { client } = trial;
    const [body, waiting] = [Buffer.alloc(LARGE_LENGTH, "x"), []];
    const server = createServer((_request, response) => {
      if (waiting.push(response) === SLOTS_EACH) for (const each of waiting) each.end(body);
    });
    await once(server.listen(0, "127.0.0.1", 2048), "listening");
    trial.defer(() => server.close().closeAllConnections());
    const work = workOf(`http://127.0.0.1:${server.address().port}`);
    await FLOW.save(client, "large", { tasks: { work }, outputs: { done: true } });
    await Promise.all(range(SLOTS_EACH, () => FLOW.start(client, "large")));
    await client.ended("large");
    expectSame("The runs that succeeded", await client.count("large", "succeeded"), SLOTS_EACH);
  },
});

export const SLOTS = {
  "large-responses": { title: "256 responses of 10 MB at once", ...largeOutputs((url) => ({ http: url })) },
  "large-stdouts": {
    title: "256 commands that each print 10 MB",
    ...largeOutputs(() => ({ run: `sleep 5; head -c ${LARGE_LENGTH} /dev/zero | tr '\\0' x`, parse: "text" })),
  },
  "flood-commands": { title: "A second flow and an alert behind slow commands", ...flood(COMMANDS)(FLOW) },
  ...onBoth("flood-requests", "A second flow and an alert behind slow requests", flood(REQUESTS)),
  ...onBoth("flood-scripts", "A second flow and an alert behind slow scripts", flood(SCRIPTS)),
  "command-slots": { title: "More commands than slots", run: commandSlots },
  "http-slots": { title: "More requests than slots, on both APIs at once", run: httpSlots },
};
