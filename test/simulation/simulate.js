import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { build } from "rolldown";
import { ROOT } from "../../scripts/project.js";
import { SLICE, unmet } from "./coverage.js";

const USAGE = "Usage: npm run simulate -- [--seeds FIRST-LAST | --seeds SEED] [--flow NAME] [--trace]";
const FAILURES_SHOWN = 20;

function readOptions() {
  try {
    const options = {
      seeds: { type: "string", default: "1-1000" },
      flow: { type: "string" },
      trace: { type: "boolean" },
    };
    const { seeds, flow, trace } = parseArgs({ options }).values;
    const [, first, last = first] = /^(\d{1,15})(?:-(\d{1,15}))?$/.exec(seeds) ?? [];
    if (Number(first) <= Number(last)) return { first: Number(first), last: Number(last), flow, trace };
  } catch (error) {
    console.error(error.message);
  }
  console.error(USAGE);
  process.exit(2);
}

/** A bundle runs faster than under Vitest, and edits to the sources do not reach a run that is under way. */
async function load() {
  // Under node_modules, it could not resolve the package's own `#imports`.
  const dir = mkdtempSync(join(ROOT, "dist/.simulation-"));
  const names = ["library", "world"];
  try {
    await build({
      input: names.map((name) => join(ROOT, `test/simulation/${name}.ts`)),
      platform: "node",
      external: (name) => !/^[./]/.test(name),
      output: { dir, entryFileNames: "[name].mjs", chunkFileNames: "[name]-[hash].mjs" },
    });
    const modules = names.map((name) => import(pathToFileURL(join(dir, `${name}.mjs`))));
    const [{ openLibrary }, { simulate }] = await Promise.all(modules);
    return { library: await openLibrary(), simulate };
  } finally {
    rmSync(dir, { recursive: true });
  }
}

const { first, last, flow, trace } = readOptions();
const { library, simulate } = await load();
if (flow) library.workloads = library.workloads.filter(({ launch }) => launch.flow === flow);
const totals = {};
const [startMs, startCpu] = [performance.now(), process.cpuUsage()];
let failures = 0;
for (let seed = first; seed <= last; seed++) {
  const { failure, counts } = await simulate(library, seed, trace ? console.log : undefined);
  for (const [what, count] of Object.entries(counts)) totals[what] = (totals[what] ?? 0) + count;
  if (failure && ++failures <= FAILURES_SHOWN) console.log(`Seed ${seed} broke "${failure.rule}": ${failure.detail}`);
  await setImmediate();
}
const { user, system } = process.cpuUsage(startCpu);
const [seconds, cpuSeconds] = [(performance.now() - startMs) / 1e3, (user + system) / 1e6].map((s) => s.toFixed(1));
if (!trace) for (const what of Object.keys(totals).sort()) console.log(`${String(totals[what]).padStart(12)} ${what}`);
console.log(`${last - first + 1} seeds, ${failures} failed, in ${seconds} s (${cpuSeconds} s of CPU).`);
if (failures > 0) console.log("Replay one with: npm run simulate -- --seeds SEED --trace");
const missed = last - first + 1 >= SLICE && !flow ? unmet(totals) : [];
if (missed.length > 0) console.log(`The seeds never met: ${missed.join(", ")}`);
process.exitCode = Number(failures + missed.length > 0);
