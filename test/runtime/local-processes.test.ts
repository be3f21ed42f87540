import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { localProcesses } from "../../src/server/local-processes.ts";

const { self, hasExited } = await localProcesses();
const gone = { ...self, pid: spawnSync("true").pid };

test.each([
  ["that is alive", self, true, false],
  ["whose process has gone", gone, false, true],
  ["whose pid another process has", { ...self, birth: "earlier" }, false, true],
  ["on another host", { ...gone, host: "other" }, true, false],
  ["on another machine of the same name", { ...gone, boot: "other" }, true, false],
  ["in a container beside this one", { ...gone, namespace: "other" }, false, false],
  ["in this container before its restart", { ...self, namespace: "other" }, true, true],
])("whether a silent server %s is known to have exited", async (_name, other, isPredecessor, expected) => {
  expect(await hasExited(other, isPredecessor)).toBe(expected);
});
