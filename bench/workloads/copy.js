import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { spawnBaton, temporaryFolder, usageOf, withBaton } from "../baton.js";
import { Connection } from "../connection.js";
import { summarize } from "../summary.js";

const MB = 1_000_000;

export async function startAgent(connection, url, name) {
  const { token } = JSON.parse(await connection.request("POST", "/v1/agents/tokens", { name }));
  const child = spawnBaton(["agent", "--server", url, "--token", token, "--data", temporaryFolder()], {}, "ignore");
  process.prependOnceListener("exit", () => child.kill("SIGKILL"));
  await once(child.stdout, "data");
  return child;
}

/** A peak never falls, so each round has processes of its own. */
function measure(db, from, to) {
  return withBaton(db, async ({ name, url, key, usage }) => {
    const connection = new Connection(url, key);
    const agents = [await startAgent(connection, url, "sender"), await startAgent(connection, url, "receiver")];
    try {
      const copy = { from: { agent: "sender", path: from }, to: { agent: "receiver", path: to } };
      await connection.request("POST", "/v1/flows", {
        file: "copy.yaml",
        source: JSON.stringify({ tasks: { big: { copy } } }),
      });
      let run = JSON.parse(await connection.request("POST", "/v1/runs", { flow: "copy" }));
      while (!run.endedAt) run = JSON.parse(await connection.request("GET", `/v1/runs/${run.id}?waitMs=30000`));
      if (run.status !== "succeeded") throw new Error(`The copy ${run.status}: ${run.error}`);
      const peaks = (await Promise.all([usage(), ...agents.map(usageOf)])).map(({ peakBytes }) => peakBytes / MB);
      execFileSync("cmp", [from, to]);
      rmSync(to);
      return { name, seconds: (Date.parse(run.endedAt) - Date.parse(run.startedAt)) / 1000, peaks };
    } finally {
      connection.close();
      for (const agent of agents) agent.kill("SIGKILL");
    }
  });
}

/** One file of random bytes, from one agent to another. */
export async function copy({ size = 1000, db, rounds }) {
  const [from, to] = ["from", "to"].map((name) => join(temporaryFolder(), name));
  execFileSync("dd", ["if=/dev/urandom", `of=${from}`, `bs=${MB}`, `count=${size}`], { stdio: "ignore" });
  const results = [];
  while (results.length < rounds) results.push(await measure(db, from, to));
  rmSync(from);
  return {
    title: `A copy of ${size.toLocaleString("en-US")} MB between agents: ${results[0].name}`,
    figures: [
      summarize(
        "Speed",
        "MB/s",
        results.map(({ seconds }) => size / seconds),
      ),
      ...["Server", "Sender", "Receiver"].map((who, at) =>
        summarize(
          `${who}'s peak memory`,
          "MB",
          results.map(({ peaks }) => peaks[at]),
        ),
      ),
    ],
  };
}
