// Is started by `npm run bench` where there is only loopback.
import { readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT } from "../../scripts/project.js";
import { exitOnSignals } from "../servers.js";
import { formatSummary, MACHINE } from "../summary.js";
import { chart } from "./chart.js";
import { STAGES } from "./contest.js";
import { tables } from "./tables.js";

const PAGE = join(ROOT, "docs/performance.md");
const SAMPLES = join(tmpdir(), "baton-bench.json");
const WRITTEN = /(?<=<!-- npm run bench writes from here -->\n).*(?=<!-- to here -->)/s;

exitOnSignals();
const earlier = process.argv.includes("--resume") && JSON.parse(readFileSync(SAMPLES, "utf8"));
const { results, finished } = earlier || { results: {}, finished: 0 };
for (let stage = finished; stage < STAGES.length; stage++) {
  await STAGES[stage]((who, what, figure) => {
    results[who] = { ...results[who], [what]: figure };
    console.log(`${who}: ${what}\n${formatSummary(figure)}`);
  });
  writeFileSync(SAMPLES, JSON.stringify({ results, finished: stage + 1 }));
}
const written = `\nMeasured with ${MACHINE}.\n\n${tables(results)}\n\n`;
writeFileSync(
  PAGE,
  readFileSync(PAGE, "utf8").replace(WRITTEN, () => written),
);
writeFileSync(join(ROOT, "docs/performance.svg"), chart(results));
console.log(`The tables are in ${PAGE}, and every sample is in ${SAMPLES}.`);
// Temporal's runtime may keep threads of its own.
process.exit();
