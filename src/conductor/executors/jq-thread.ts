import { loadJq } from "jq-wasm";
import { workerData } from "piscina";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import { serveJobs } from "../../tasks/thread-pool.ts";

export type JqJob = { query: string; json: string };
/** The results as a list in JSON. */
export type JqReply = { list: string } | { error: string };

const limits: Limits = workerData;
let jq = await loadJq();

export default serveJobs(async ({ query, json }: JqJob): Promise<JqReply> => {
  try {
    // The space keeps a query that starts with `-` from being read as an option.
    const { stdout, stderr, exitCode } = jq.raw(json, ` ${query}`, ["--compact-output"]);
    if (exitCode !== 0) return { error: stderr.slice(0, 2000) };
    if (stdout.length > limits.payloadBytes) return { error: overLimit("The query's result", "payloadBytes", limits) };
    return { list: `[${stdout.replaceAll("\n", ",")}]` };
  } catch (error) {
    // Running out of memory or stack leaves the module broken.
    jq = await loadJq();
    return { error: `jq failed: ${(error as Error).message}` };
  }
});
