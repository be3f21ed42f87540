// The bounds that docs/operations.md lists, which no option changes.
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { connect } from "node:net";
import { Connection } from "../../connection.js";
import { forkInput } from "../../loads/wide.js";
import { expectSame, FLOW, onBoth, task } from "../dialects.js";
import { range } from "../payloads.js";
import { saveWide } from "./wide.js";

const POLLS = 10_000;
const CONNECTIONS = 20_000;
const EXTRA = 50;
/** Fewer than a listening socket's backlog. */
const WAVE = 250;
/** For the files that this process and the server have open anyway. */
const SPARE_FILES = 200;

/** Node raises its own limit as far as it may, and the server has the same. */
const mostSockets = () =>
  Number(/^Max open files\s+(\d+)/m.exec(readFileSync("/proc/self/limits", "utf8"))[1]) - SPARE_FILES;

/** Gives those of `count` new connections on which the server answered. */
async function openMany({ server, defer, signal }, count) {
  // From one loopback address, the search for a free port would take longer than all the rest.
  const connections = range(count, (n) => new Connection(server.url, server.key, `127.0.0.${2 + (n % 32)}`));
  defer(() => {
    for (const connection of connections) connection.close();
  });
  const open = [];
  for (let at = 0; at < count; at += WAVE) {
    signal.throwIfAborted();
    const greet = (connection) =>
      connection.request("GET", "/actuator/health/liveness").then(() => open.push(connection));
    await Promise.allSettled(connections.slice(at, at + WAVE).map(greet));
  }
  return open;
}

const polls = (api, pick) => ({
  seconds: 90,
  prepare: ({ client }) => saveWide(client, api),
  async run(trial) {
    const { client } = trial;
    if (mostSockets() < POLLS + EXTRA) throw new Error(`This case needs "ulimit -n ${POLLS + EXTRA + SPARE_FILES}"`);
    const request = pick(
      ["POST", "/v1/work", { queue: "part", waitMs: 60_000 }],
      ["GET", "/api/tasks/poll/batch/part?count=1&timeout=5000"],
    );
    const connections = await openMany(trial, POLLS + EXTRA);
    expectSame("The number of connections", connections.length, POLLS + EXTRA);
    const [given, refusals] = [[], []];
    async function poll(connection) {
      // An empty answer is asked again, as a worker would.
      for (let tasks = []; tasks.length === 0; given.push(...tasks.map((task) => (task.input ?? task.inputData).n))) {
        const answer = JSON.parse(await connection.request(...request));
        tasks = answer.tasks ?? answer;
      }
    }
    for (const connection of connections) poll(connection).catch(({ message }) => refusals.push(message));
    await client.until(() => refusals.length >= EXTRA, 10_000);
    if (refusals.length < EXTRA) throw new Error(`Only ${refusals.length} polls were refused`);
    // Conductor's polls end every five seconds, so one more of those might find a place.
    if (api === FLOW)
      await trial.refusal(0, async () =>
        expectSame("The answer to one more", (await client.send(...request)).status, 503),
      );
    await trial.timed("Until every poll had a task", async () => {
      await api.start(client, "wide", forkInput(POLLS));
      await client.until(() => given.length + refusals.length >= POLLS + EXTRA);
    });
    expectSame(
      "A refusal other than 503",
      refusals.find((message) => !message.includes("gave 503")),
      undefined,
    );
    expectSame(
      "The tasks given out",
      given.sort((a, b) => a - b),
      range(given.length),
    );
    trial.figure("Polls that got a task", given.length);
    // The server's own executors have a few of the places.
    trial.target("Polls refused within the bound", POLLS - given.length, "", EXTRA);
  },
});

async function connections(trial) {
  const count = Math.min(CONNECTIONS + EXTRA, mostSockets());
  const open = await trial.timed("Opening them", () => openMany(trial, count));
  // A full server closes its oldest idle connection for each new one.
  expectSame("The number of connections that were served", open.length, count);
  if (count <= CONNECTIONS)
    trial.untried(
      `Only ${count} connections. Passing the bound needs "ulimit -n ${CONNECTIONS + EXTRA + SPARE_FILES}".`,
    );
  await trial.client.sleep(1000);
  const files = readdirSync(`/proc/${trial.server.pid}/fd`).length;
  trial.target("The server's open files", files, "", CONNECTIONS + SPARE_FILES);
  expectSame("The runs, read on the newest connection", await open.at(-1).request("GET", "/v1/runs?flow=none"), "[]");
  for (const connection of open) connection.close();
  await trial.client.until(async () => (await openMany(trial, 1)).length);
}

const PIPES = 200;
const STARTS_PER_PIPE = 80;

/** Gives a function that sends many requests without waiting for any answer, and gives their statuses. */
async function openPipe({ server, defer, signal }) {
  const { host, port } = new URL(server.url);
  const socket = connect(Number(port), "127.0.0.1").setEncoding("latin1");
  defer(() => socket.destroy());
  await once(socket, "connect", { signal });
  return async ([method, path, body], count) => {
    const headers = `Host: ${host}\r\nAuthorization: Bearer ${server.key}\r\nContent-Type: application/json`;
    socket.write(
      `${method} ${path} HTTP/1.1\r\n${headers}\r\nContent-Length: ${body.length}\r\n\r\n${body}`.repeat(count),
    );
    let received = "";
    for await (const text of socket) {
      received += text;
      const statuses = [...received.matchAll(/HTTP\/1\.1 (\d{3})/g)].map(([, status]) => Number(status));
      if (statuses.length === count) return statuses;
    }
    throw new Error("The server closed a connection with requests unanswered");
  };
}

const storeQueue = (api, pick) => ({
  async prepare(trial) {
    const rest = task("rest", "NOOP");
    await api.save(
      trial.client,
      "small",
      pick({ vars: { n: 0 }, tasks: { rest: { set: { n: 1 } } } }, { tasks: [rest] }),
    );
    return Promise.all(range(PIPES, () => openPipe(trial)));
  },
  async run(trial, pipes) {
    const { client } = trial;
    const sendAll = () => Promise.all(pipes.map((send) => send(api.starting("small", "{}"), STARTS_PER_PIPE)));
    const statuses = (await trial.timed("Until all were answered", sendAll)).flat();
    const accepted = statuses.filter((status) => status < 300).length;
    trial.figure("Starts accepted", accepted);
    trial.figure("Starts refused", statuses.length - accepted);
    expectSame(
      "A refusal other than 503",
      statuses.find((status) => status >= 300 && status !== 503),
      undefined,
    );
    if (accepted === 0) throw new Error("Every start was refused");
    if (accepted === statuses.length) trial.untried("The server kept up, so no queue filled.");
    await client.ended("small");
    const stored = [await client.count("small"), await client.count("small", "succeeded")];
    expectSame("The numbers of runs stored and succeeded", stored, [accepted, accepted]);
  },
});

export const BOUNDS = {
  ...onBoth("polls", "10,000 waiting polls, and more", polls),
  connections: { title: "20,000 connections, and more", seconds: 90, run: connections },
  ...onBoth("store-queue", "16,000 starts at once, more than may wait", storeQueue),
};
