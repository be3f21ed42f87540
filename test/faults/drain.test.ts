import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeStores, storeArgs } from "../support/databases.ts";
import { startServer } from "../support/server.ts";
import { times } from "./served.ts";

const [RUNS, TASKS] = [6, 12];
const task = (_, index) => `  t${index}: { run: 'echo $BATON_RUN_ID ${index} >> marks' }`;
const CHAIN = ["tasks:", ...Array.from({ length: TASKS }, task)].join("\n");

describeStores((store) => {
  test("SIGTERM under load fails no run, and each command runs once", async () => {
    const args = ["--flows", ".", "--drain", "20s", ...(await storeArgs(store))];
    const server = await startServer({ args, files: { "chain.yaml": CHAIN, marks: "" } });
    const marks = () => readFileSync(join(server.cwd, "marks"), "utf8").split("\n").slice(0, -1);
    const ids = await times(RUNS, async () => (await server.request("POST", "/v1/runs", { flow: "chain" })).body.id);
    await expect.poll(() => marks().length, { interval: 2, timeout: 30_000 }).toBeGreaterThan(RUNS);
    await server.restart({ signal: "SIGTERM" });

    for (const id of ids) {
      const { status, error } = (await server.request("GET", `/v1/runs/${id}?waitMs=50000`)).body;
      expect([status, error]).toEqual(["succeeded", null]);
    }
    expect([marks().length, new Set(marks()).size]).toEqual([RUNS * TASKS, RUNS * TASKS]);
  });
});
