import { parentPort, workerData } from "node:worker_threads";
import { stringifyJson } from "../../expressions/json.ts";
import { type Limits, payloadProblem } from "../../expressions/limits.ts";
import { readCsv } from "../csv.ts";

const { text, subject, limits }: { text: string; subject: string; limits: Limits } = workerData;
const rows = readCsv(text, limits);
const problem = payloadProblem(subject, rows, limits);
if (problem) throw new Error(problem);
parentPort?.postMessage(stringifyJson(rows));
