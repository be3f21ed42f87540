import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { tempFolder } from "../support/folder.ts";

async function firstOfProcess() {
  vi.resetModules();
  return basename(await (await import("../../src/tasks/command/scratch.ts")).makeScratchFolder());
}

test("a process's first scratch folder deletes those of dead processes here, and no others", async () => {
  const [first, folder] = [tempFolder(), tempFolder()];
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("TMPDIR", first);
  const [, place] = (await firstOfProcess()).split("-");
  const { pid } = spawnSync("true");
  const kept = [`baton-${place}-${process.ppid}-a`, `baton-elsewhere-${pid}-a`];
  for (const name of [...kept, `baton-${place}-${pid}-a`]) mkdirSync(join(folder, name, "inner"), { recursive: true });
  vi.stubEnv("TMPDIR", folder);
  kept.push(await firstOfProcess());
  await expect.poll(() => readdirSync(folder).sort(), { timeout: 20_000, interval: 5 }).toEqual(kept.sort());
});
