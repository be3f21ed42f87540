import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runId } from "../../src/engine/ids.ts";
import { hasEnded } from "../../src/engine/run.ts";
import { DEFAULT_LIMITS as limits } from "../../src/expressions/limits.ts";
import { checkFlow } from "../../src/flow/compile/checked.ts";
import { FlowDialect, launchOf } from "../../src/flow/dialect.ts";
import { assemble } from "../../src/service/assemble.ts";
import { connectTo } from "../../src/store/connect.ts";
import { openSqlite } from "../../src/store/drivers/sqlite/sqlite.ts";
import { openStore } from "../../src/store/store.ts";
import { commandExecutor } from "../../src/tasks/command/command.ts";
import { FakeClock } from "../support/clock.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { tempFolder, writeFiles } from "../support/folder.ts";

const HOUR_MS = 3_600_000;
const WRITE = 'write: { run: "mkdir a && touch a/b" }';

async function serve(database, clock, workDir) {
  const errors = [];
  const needs = assemble({
    store: await openStore(database),
    clock,
    limits,
    retentionMs: HOUR_MS,
    executors: workDir ? { command: commandExecutor({ workDir, limits }) } : {},
    onError: (error) => errors.push(error),
  });
  const flows = new FlowDialect(needs);
  needs.definitions.register(flows);
  await needs.open();
  let closing: Promise<void> | undefined;
  const close = () => (closing ??= needs.runs.close());
  onTestFinished(async () => {
    await close();
    expect(errors).toEqual([]);
  });

  /** Resolves with the run's id once its first task has ended. */
  async function run(tasks) {
    const flow = await flows.draft(checkFlow({ source: `tasks: { ${tasks} }`, file: "f.yaml" }, limits));
    const id = await needs.runs.start(
      launchOf(flow, { trigger: "manual", input: {} }),
      "test",
      ({ run }) => run.head.id,
    );
    await needs.runs.until(id, (run) => hasEnded(run.attempt(1).status));
    return id;
  }
  return { run, close, store: needs.store };
}

/** Lets minutes pass until `look` gives what is expected. */
function later(clock, look) {
  return expect.poll(
    () => {
      clock.advance(60_000);
      return look();
    },
    { interval: 20, timeout: 30_000 },
  );
}

test("a run's folder goes with it, and nothing else in the work folder does", async () => {
  const [clock, workDir] = [new FakeClock(), join(tempFolder(), "work")];
  const { run, close } = await serve(openSqlite(":memory:"), clock, workDir);
  const [ended, going] = [await run(WRITE), await run(`${WRITE}, rest: { delay: 900d }`)];
  const foreign = runId(clock.now() + 9000 * HOUR_MS, "0123456789ab");
  writeFiles(workDir, { "00-notes/a": "", [`${foreign}/a`]: "" });
  expect(existsSync(join(workDir, ended, "a/b"))).toBe(true);
  clock.advance(HOUR_MS);
  await later(clock, () => existsSync(join(workDir, ended))).toBe(false);
  await close();
  expect(readdirSync(workDir).sort()).toEqual(["00-notes", going, foreign]);
});

describeDatabases(["PostgreSQL"], (name) => {
  test("a server deletes the folder of a run that another deleted while it was down", async () => {
    const [url, clock, workDir] = [await newDatabase(name), new FakeClock(), tempFolder()];
    const first = await serve(await connectTo(url), clock, workDir);
    const id = await first.run(WRITE);
    await first.close();
    const other = await serve(await connectTo(url), clock, undefined);
    clock.advance(HOUR_MS);
    await later(clock, () => other.store.listRuns({ limit: 1 })).toEqual([]);
    expect(readdirSync(workDir)).toEqual([id]);
    await serve(await connectTo(url), clock, workDir);
    await expect.poll(() => readdirSync(workDir), { timeout: 30_000 }).toEqual([]);
  });
});
