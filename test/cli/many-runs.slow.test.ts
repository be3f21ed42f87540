import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/library/index.ts";
import { baton } from "../support/cli.ts";
import { startServer } from "../support/server.ts";

const FLOWS = {
  order:
    "inputs: { n: { type: number } }\ntasks: { paid: { signal: paid } }\noutputs: { got: '${{ tasks.paid.output }}' }",
  bad: "inputs: { n: { type: number } }\ntasks: { stop: { fail: No } }",
};

async function open() {
  const server = await startServer();
  const client = await connect({ url: server.url, key: server.key });
  onTestFinished(() => client.close());
  await client.load(...Object.entries(FLOWS).map(([name, text]) => ({ name, text })));
  const start = (flow, ...numbers) => Promise.all(numbers.map(async (n) => (await client.start(flow, { n })).id));
  return { server, client, start };
}

test("commands take a run or a filter, and no variable chooses their runs or answers for them", async () => {
  const { server, client, start } = await open();
  const variables = {
    BATON_FLOW: "order",
    BATON_STATUS: "running",
    BATON_YES: "1",
    BATON_INPUT: "n=9",
    BATON_ONCE: "x",
  };
  const run = (...words) => baton(words, { cwd: server.cwd, env: { BATON_SERVER: server.url, ...variables } });
  const [one, two] = await start("order", 1, 2, 3, 4);
  for (const words of [["cancel"], ["signal", "paid"], ["acknowledge"], ["signal", one, "--flow", "order", "--yes"]])
    expect(await run(...words)).toMatchObject({ code: 2, stderr: expect.stringContaining("Give either") });
  expect((await run("cancel", "--flow", "order")).stderr).toContain("4 runs match. Canceling them asks first");

  expect((await run("signal", one, "paid", "1")).stdout).toContain("has succeeded");
  expect(await run("signal", "paid", '{"cents": 5}', "--input", "n=2", "--yes")).toMatchObject({
    stdout: "Signaled 1 of 1.\n",
    stderr: expect.stringMatching(/repeat it with --once \w{8},/),
  });
  expect((await run("cancel", "--before-version", "1", "--dry-run")).stdout).toBe("0 runs match.\n");
  expect((await client.get(two)).output).toEqual({ got: { cents: 5 } });
  expect((await run("cancel", "--before-version", "2", "--dry-run")).stdout).toBe("2 runs match.\n");
  const canceled = await run("cancel", "--flow", "order", "--yes", "--rate", "1", "--json");
  expect(JSON.parse(canceled.stdout)).toMatchObject({ total: 2, runs: [{ refused: null }, { refused: null }] });

  const [failed] = await start("bad", 1);
  const again = JSON.parse((await run("rerun", failed, "--json")).stdout);
  expect(again).toMatchObject({ rerunOf: failed, input: { n: 1 } });
  expect((await run("acknowledge", failed)).stdout).toContain("Acknowledged by admin.");
  expect((await run("acknowledge", "--flow", "bad", "--yes")).stdout).toBe("Acknowledged 1 of 1.\n");
  expect((await server.baton("failures")).stdout).toBe("No failed runs.\n");
});

test("a program changes the runs that match, and can stop midway", async () => {
  const { client, start } = await open();
  await start("order", 1, 2, 3, 4);
  for (const filter of [undefined, {}, { flow: undefined }, { input: {} }, "order"])
    await expect(client.retryMatching(filter)).rejects.toMatchObject({ code: "invalid" });
  expect((await client.cancelMatching({ flow: "order" }, { dryRun: true })).runs).toHaveLength(4);
  expect((await client.signalMatching({ input: { n: 1 } }, "paid", 7)).total).toBe(1);
  const stop = new AbortController();
  const canceling = client.cancelMatching({ flow: "order" }, { rate: 1, signal: stop.signal });
  await expect.poll(() => client.countRuns({ status: "canceled" })).toBeGreaterThan(0);
  stop.abort();
  const { total, runs } = await canceling;
  expect([total, await client.countRuns({ status: "canceled" })]).toEqual([3, runs.length]);
  expect(runs.length).toBeLessThan(3);

  const [failed] = await start("bad", 1, 2);
  expect(await client.rerun(failed, { input: { n: 3 } })).toMatchObject({ rerunOf: failed, input: { n: 3 } });
  expect((await client.acknowledge(failed)).acknowledged.by).toBe("admin");
  expect((await client.acknowledgeMatching({ flow: "bad" })).total).toBe(2);
  expect(await client.countRuns({ acknowledged: true })).toBe(3);
});
