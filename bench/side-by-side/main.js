// Is started by `npm run bench` where there is only loopback, with its options as JSON.
import { readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT } from "../../scripts/project.js";
import { exitOnSignals } from "../servers.js";
import { formatSummary, MACHINE } from "../summary.js";
import { chart } from "./chart.js";
import { fullPace, trialPace } from "./pace.js";
import { STAGES } from "./stages.js";
import { tables, targetsTable } from "./tables.js";

const { resume, trial, stages } = JSON.parse(process.argv[2]);
const MANUAL = join(ROOT, "docs/performance");
const KEPT = join(tmpdir(), trial ? "baton-bench-trial" : "baton-bench");
const REPORT = trial ? KEPT : MANUAL;
const WRITTEN = /(?<=<!-- npm run bench writes from here -->\n).*(?=<!-- to here -->)/s;

const { results, finished } = resume ? JSON.parse(readFileSync(`${KEPT}.json`, "utf8")) : { results: {}, finished: [] };

function note(store, what, who, figure) {
  results[store] ??= {};
  results[store][what] = { ...results[store][what], [who]: figure };
  console.log(`${who} on ${store}\n${formatSummary(figure)}`);
}

function write() {
  const written = `\nMeasured with ${MACHINE}.\n\n${tables(results)}\n\n`;
  const page = readFileSync(`${MANUAL}.md`, "utf8").replace(WRITTEN, () => written);
  writeFileSync(`${KEPT}.json`, JSON.stringify({ results, finished }));
  writeFileSync(`${REPORT}.md`, page);
  writeFileSync(`${REPORT}.svg`, chart(results));
}

/** Conductor now and then leaves a run unfinished, so its stages get a second try. */
function play(name) {
  const once = () => STAGES[name](note, trial ? trialPace : fullPace);
  if (!name.startsWith("conductor")) return once();
  return once().catch((error) => {
    console.error(`The stage ${name} is tried again: ${error.message}`);
    return once();
  });
}

exitOnSignals();
const failed = [];
for (const name of stages ?? Object.keys(STAGES).filter((each) => !finished.includes(each))) {
  const startMs = performance.now();
  try {
    await play(name);
    finished.push(name);
    console.log(`The stage ${name} took ${Math.round((performance.now() - startMs) / 1000)} s.\n`);
  } catch (error) {
    failed.push(name);
    console.error(`The stage ${name} failed.`, error);
  }
  write();
}
console.log(`${targetsTable(results)}\n\nThe tables are in ${REPORT}.md, and every sample is in ${KEPT}.json.`);
if (failed.length > 0) console.error(`These stages failed, and --resume tries them again: ${failed.join(", ")}`);
// A stage that failed may have left connections open.
process.exit(failed.length > 0 ? 1 : 0);
