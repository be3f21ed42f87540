import { workerData } from "piscina";
import type { Limits } from "../../expressions/limits.ts";
import { answerJob, loadSandbox } from "../../expressions/sandbox.ts";
import { serveJobs } from "../thread-pool.ts";

await loadSandbox(workerData as Limits);

export default serveJobs(answerJob);
