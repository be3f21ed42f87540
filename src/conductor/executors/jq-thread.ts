import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { type Jq, loadJq } from "jq-wasm";
import { workerData } from "piscina";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import { serveJobs } from "../../tasks/thread-pool.ts";
import { Builtins } from "./jq-builtins.ts";

export type JqJob = { query: string; json: string };
/** The results as a list in JSON. */
export type JqReply = { list: string } | { error: string };

const limits: Limits = workerData;
const binary = readFileSync(createRequire(import.meta.url).resolve("jq-wasm/jq.wasm"));
const TOO_LARGE = overLimit("The query's result", "payloadBytes", limits);
let printed = 0;
let builtins: Builtins;
let jq = await load();

type Imports = Record<string, Record<string, (...args: number[]) => number>>;
declare const WebAssembly: {
  Memory: new () => { buffer: ArrayBuffer };
  instantiate(binary: Buffer, imports: Imports): Promise<{ instance: { exports: object }; module: object }>;
};

/** The build holds jq's own memory to 256 MiB, but gathers all that it prints outside of that. */
function load(): Promise<Jq> {
  return loadJq({
    async instantiateWasm(imports: Imports, onSuccess) {
      for (const functions of Object.values(imports)) {
        for (const [key, write] of Object.entries(functions).filter(([, { name }]) => name === "_fd_write")) {
          functions[key] = (file, parts, count, writtenAt) => {
            const status = write(file, parts, count, writtenAt);
            if (status === 0) printed += new DataView(memory.buffer).getUint32(writtenAt, true);
            if (printed > 2 * limits.payloadBytes) throw new Error(TOO_LARGE);
            return status;
          };
        }
      }
      const { instance, module } = await WebAssembly.instantiate(binary, imports);
      const memory = Object.values(instance.exports).find((each) => each instanceof WebAssembly.Memory) as {
        buffer: ArrayBuffer;
      };
      builtins = new Builtins(memory);
      onSuccess(instance, module);
    },
  });
}

export default serveJobs(async ({ query, json }: JqJob): Promise<JqReply> => {
  printed = 0;
  builtins.narrowTo(query);
  try {
    // The space keeps a query that starts with `-` from being read as an option.
    const { stdout, stderr, exitCode } = jq.raw(json, ` ${query}`, ["--compact-output"]);
    if (exitCode !== 0) return { error: stderr.slice(0, 2000) };
    if (stdout.length > limits.payloadBytes) return { error: TOO_LARGE };
    return { list: `[${stdout.replaceAll("\n", ",")}]` };
  } catch (error) {
    // Running out of memory or stack leaves the module broken.
    jq = await load();
    return { error: `jq failed: ${(error as Error).message}` };
  }
});
