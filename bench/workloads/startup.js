import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { BATON, ENV, temporaryFolder } from "../baton.js";
import { summarize } from "../summary.js";

const PAIRS_PER_ROUND = 5;

function time(args, expected) {
  const startMs = performance.now();
  const output = execFileSync(process.execPath, args, { env: ENV, encoding: "utf8", stdio: "pipe" });
  const elapsedMs = performance.now() - startMs;
  if (!output.includes(expected)) throw new Error(`node ${args.join(" ")} printed "${output}"`);
  return elapsedMs;
}

/** `baton run` on a one-task flow against bare Node, in turns, so that a busy moment slows both. */
export function startup({ rounds }) {
  const flow = join(temporaryFolder(), "one.yaml");
  writeFileSync(flow, "tasks:\n  greet: { run: echo hello }\n");
  const [baton, node] = [[], []];
  for (let pair = 0; pair <= rounds * PAIRS_PER_ROUND; pair++) {
    baton.push(time([BATON, "run", flow], "hello"));
    node.push(time(["-e", "0"], ""));
  }
  const ratios = baton.map((ms, pair) => ms / node[pair]);
  // The first pair only warms the file cache.
  return {
    title: "Start-up",
    figures: [
      summarize("baton run, one task", "ms", baton.slice(1)),
      summarize("node -e 0", "ms", node.slice(1)),
      summarize("Ratio", "times", ratios.slice(1)),
    ],
  };
}
