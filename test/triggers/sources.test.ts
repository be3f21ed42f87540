import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { SteppedClock } from "../runtime/stepped-clock.ts";
import { tempFolder } from "../support/folder.ts";
import { addKind, flowOnLines } from "./lines.ts";

const lines = await addKind();
const { openRig } = await import("./rig.ts");

function poll(rig, read) {
  return expect.poll(() => rig.clock.pass(1000).then(read), { interval: 5, timeout: 20_000 });
}

async function linesRun(rig) {
  const runs = await Promise.all((await rig.runs("f")).map(({ id }) => rig.get(`/v1/runs/${id}`)));
  return runs.map(({ input }) => input.text).sort();
}

test("the kind that CONTRIBUTING.md adds fires each line once, through a restart and a pause", async () => {
  const folder = tempFolder({ "log.txt": "a\nb\nunfinis", "other.txt": "z\n" });
  const [path, db, clock] = [join(folder, "log.txt"), join(folder, "baton.db"), new SteppedClock()];
  const first = await openRig({ db, clock });
  await first.apply("f", flowOnLines(path));
  await poll(first, () => linesRun(first)).toEqual(["a", "b"]);
  await first.close();

  appendFileSync(path, "hed\n");
  const rig = await openRig({ db, clock });
  await poll(rig, () => linesRun(rig)).toEqual(["a", "b", "unfinished"]);
  expect(await rig.get("/v1/triggers")).toMatchObject([{ kind: "lines", when: `each line of ${path}`, problem: null }]);

  await rig.request("POST", "/v1/triggers/f/t/disable");
  appendFileSync(path, "c\n");
  for (let second = 0; second < 5; second++) await clock.pass(1000);
  expect(await linesRun(rig)).toHaveLength(3);
  await rig.request("POST", "/v1/triggers/f/t/enable");
  await poll(rig, () => linesRun(rig)).toEqual(["a", "b", "c", "unfinished"]);

  // A position in one file says nothing of another.
  await rig.apply("f", flowOnLines(join(folder, "other.txt")));
  await poll(rig, () => linesRun(rig)).toEqual(["a", "b", "c", "unfinished", "z"]);
  expect((await rig.record("f/t")).map(({ subject }) => subject)).toEqual([1, 2, 3, 4, 1].map((n) => `line ${n}`));
});

test("a mistake in its settings is told with its place", async () => {
  const rig = await openRig();
  const { status, text } = await rig.request("POST", "/v1/flows", { file: "f.yaml", source: flowOnLines("log.txt") });
  expect(status).toBe(400);
  expect(text).toMatch(/f\.yaml:1:25.*must be a path that begins with \//);
});

test("a source that throws is shown without its secrets, started again ever more slowly, and recovers", async () => {
  const [rig, path] = [await openRig(), join(tempFolder(), "log.txt")];
  await rig.request("PUT", "/v1/secrets/password", { value: "open-sesame" });
  const starts = [];
  const failing = vi
    .spyOn(lines.source, "watch")
    .mockImplementation(async (_settings, _from, _fire, _signal, server) => {
      starts.push(rig.clock.now());
      throw new Error(`The broker refuses ${server.secret("password")}`);
    });
  await rig.apply("f", flowOnLines(path));
  while (starts.length < 8) await rig.clock.pass(1000);
  expect(starts.slice(1).map((atMs, index) => (atMs - starts[index]) / 1000)).toEqual([1, 2, 4, 8, 16, 30, 30]);
  expect((await rig.get("/v1/triggers/f/t")).problem).toBe("The broker refuses ***");
  expect(rig.errors.splice(0).map(String)).toEqual(["Error: The trigger f.t failed: The broker refuses ***"]);

  failing.mockRestore();
  writeFileSync(path, "a\n");
  await poll(rig, () => linesRun(rig)).toEqual(["a"]);
  expect((await rig.get("/v1/triggers/f/t")).problem).toBeNull();
});
