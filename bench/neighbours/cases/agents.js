import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { spawnBaton } from "../../baton.js";
import { whileServing } from "../../servers.js";
import { expectSame, FLOW } from "../dialects.js";

const CUT_MS = 2000;
/** As long as an agent's poll may last. */
const RESULT_MS = 10_000;

/** Starts the agent `edge`, and gives its data folder. */
export async function startAgent({ client, folder, defer, signal }, url) {
  const data = join(folder, "agent");
  const { token } = await client.post("/v1/agents/tokens", { name: "edge" });
  const child = spawnBaton(["agent", "--server", url, "--token", token, "--data", data], {}, "ignore");
  const stopped = whileServing(child, () => once(signal, "abort"));
  defer(() => stopped);
  await once(child.stdout, "data", { signal });
  return data;
}

/** The network between an agent and its server. A connection that meets a cut is reset, or else stays silent for good. */
async function openNetwork({ server, defer }, resets) {
  const links = new Set();
  let isCut = false;
  function sever([near, far]) {
    near.unpipe(far).resume();
    far.unpipe(near).resume();
    if (resets) for (const socket of [near, far]) socket.destroy();
  }
  const relay = createServer((near) => {
    const link = [near, connect(Number(new URL(server.url).port), "127.0.0.1")];
    for (const socket of link) socket.on("error", () => {});
    links.add(link);
    if (isCut) sever(link);
    else near.pipe(link[1]).pipe(near);
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  defer(() => {
    relay.close();
    for (const socket of [...links].flat()) socket.destroy();
  });
  return {
    url: `http://127.0.0.1:${relay.address().port}`,
    cut() {
      isCut = true;
      links.forEach(sever);
    },
    mend() {
      isCut = false;
    },
  };
}

const cut = (title, resets) => ({
  title,
  async prepare(trial) {
    const network = await openNetwork(trial, resets);
    await startAgent(trial, network.url);
    const run = "touch began; for i in $(seq 400); do [ -e end ] && break; sleep 0.05; done; echo 42";
    await FLOW.save(trial.client, "remote", {
      tasks: { work: { run, agent: "edge", cwd: trial.folder, parse: "json" } },
      outputs: { answer: "${{ tasks.work.output }}" },
    });
    return network;
  },
  async run(trial, network) {
    const { client, folder } = trial;
    await FLOW.start(client, "remote");
    await client.until(() => existsSync(join(folder, "began")));
    network.cut();
    writeFileSync(join(folder, "end"), "");
    await client.sleep(CUT_MS);
    expectSame("The number of runs going during the cut", await client.count("remote", "running"), 1);
    network.mend();
    const startMs = performance.now();
    const output = await Promise.race([client.outputOf("remote"), client.sleep(RESULT_MS + 1000)]);
    trial.target("The result, after the network was back", performance.now() - startMs, "ms", RESULT_MS, !output);
    if (output) expectSame("The output", output, { answer: 42 });
  },
});

export const AGENTS = {
  "agent-cut": cut("An agent's connection goes silent as its command ends", false),
  "agent-reset": cut("An agent's connection is closed as its command ends", true),
};
