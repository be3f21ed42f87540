import { expect, test } from "vitest";
import { startServer } from "../support/server.ts";
import { startAgent, startFlow } from "./rig.ts";

test("a command that an agent has taken gets the timeout of the version that its run moves to", async () => {
  const server = await startServer();
  await startAgent(server, "one");
  const flow = (seconds, timeout) =>
    `tasks: { a: { run: "echo on; sleep ${seconds}", agent: one, timeout: ${timeout} } }`;
  async function ending(name, seconds, from, to) {
    const run = await startFlow(server, flow(seconds, from), name);
    await run.logged(/on/);
    await server.request("POST", "/v1/flows", { file: `${name}.yaml`, source: flow(seconds, to) });
    await run.act("migrate");
    const { status, cause, version } = await run.ended();
    return [status, cause, version];
  }
  expect(await Promise.all([ending("longer", 6, "5s", "1h"), ending("shorter", 60, "1h", "1s")])).toEqual([
    ["succeeded", null, 2],
    ["failed", "timeout", 2],
  ]);
});
