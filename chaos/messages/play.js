import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Client } from "../client.js";
import { Cluster } from "../cluster.js";
import { planBrokerFaults } from "../plan.js";
import { flowFor, problemsOf, readRuns } from "./audit.js";
import { BROKERS } from "./brokers.js";
import { Traffic } from "./traffic.js";

/** A server says so when its broker is away. */
const EXPECTED_LOG = /The trigger \w+\.orders failed/;
const UNDER_WAY = 20;

/** Sends messages through these brokers at once, to one cluster. Shows a report as each ends, and one for the servers. */
export async function playMessages(names, { messages, seed }, show) {
  const cluster = new Cluster("postgres");
  const ready = cluster.start();
  await Promise.all(
    names.map(async (name) => {
      const broker = new BROKERS[name](name);
      const [place] = await Promise.all([broker.start(), ready]);
      show(await play({ name, broker, place, cluster }, messages, seed).finally(broker.stop));
    }),
  );
  cluster.stop();
  const problems = cluster.problems.filter((line) => !EXPECTED_LOG.test(line));
  show({ title: "the servers that read them", figures: {}, problems });
}

async function play({ name, broker, place, cluster }, messages, seed) {
  const startMs = performance.now();
  const [client, counter] = [0, 1].map((turn) => new Client(cluster, [], turn, "/v1"));
  await client.request("POST", "/flows", { file: `${name}.yaml`, source: JSON.stringify(flowFor(place)) });
  const traffic = new Traffic(name, place, broker, counter);
  const faults = planBrokerFaults(messages, `${seed} ${name}`);
  const done = { reader: 0, broker: 0 };
  for (const [index, { target, afterStarts }] of faults.entries()) {
    traffic.allow(afterStarts);
    await traffic.until(() => traffic.started >= afterStarts);
    await traffic.until(async () => {
      const reader = await readerOf(place, cluster);
      if (reader < 0) return false;
      // The fault strikes just as the next messages are being confirmed and stored.
      const before = traffic.confirmed.size;
      traffic.allow(faults[index + 1]?.afterStarts ?? messages);
      await traffic.confirming(before + UNDER_WAY);
      if (!cluster.servers[reader]) return false;
      console.error(`${name}: the ${target} fails after ${traffic.started} runs`);
      await (target === "broker" ? broker.crash() : cluster.crashServer(reader));
      return ++done[target];
    });
  }
  traffic.allow(messages);
  await traffic.until(() => traffic.confirmed.size === messages && traffic.started >= messages);
  // The count includes the runs that are still going, and those of doubtful messages.
  await traffic.until(async () => problemsOf(await readRuns(client, name), traffic).next().done);
  await traffic.stop();

  const runs = await readRuns(client, name);
  for (const each of [client, counter]) each.close();
  const unsent = traffic.confirmed.size < messages ? [`Not all were published: ${traffic.lastError}`] : [];
  return {
    title: `${name}, seed ${seed}`,
    figures: {
      "times its reader was killed": done.reader,
      [broker.fault]: done.broker,
      "messages confirmed": traffic.confirmed.size,
      "sent again for want of a confirmation": traffic.resent,
      "unconfirmed, with no id to send them again by": traffic.doubtful.size,
      "runs stored": runs.length,
      seconds: Math.round((performance.now() - startMs) / 1000),
    },
    problems: [...unsent, ...problemsOf(runs, traffic)],
  };
}

/** The number of the server that is connected to the broker, or -1. */
async function readerOf({ url }, cluster) {
  const { stdout } = await promisify(execFile)("ss", [
    "-Htnp",
    "state",
    "established",
    `dport = :${new URL(url).port}`,
  ]);
  return cluster.servers.findIndex((server) => server && stdout.includes(`pid=${server.child.pid},`));
}
