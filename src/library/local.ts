// What the command line does with files alone. It is loaded at the first such call.
import { fileURLToPath } from "node:url";
import { mermaid } from "../client/mermaid.ts";
import { DEFAULT_LIMITS } from "../expressions/limits.ts";
import { checkPaths } from "../flow/check/check-paths.ts";
import { checkAll, checkFlow, describeFindings, type FlowSource } from "../flow/compile/checked.ts";
import { flowDiagram } from "../flow/diagram.ts";
import { isConductorFile } from "../flow/files/conductor-file.ts";
import { readFlowFile } from "../flow/files/flow-files.ts";
import { flowFilesAt } from "../flow/files/flow-paths.ts";
import { unlistedScripts } from "../flow/files/unlisted-scripts.ts";
import { nextTimes } from "../flow/next-times.ts";
import { playSuites } from "../flow/testing/report.ts";
import { loadSuites } from "../flow/testing/suites.ts";
import { declareTypes } from "../flow/types/declare.ts";
import { BatonError } from "./errors.ts";
import type { CheckedFlow, FileOptions, Paths, TestReport } from "./types.ts";

function read(given: Paths, { limits, log = console }: FileOptions = {}) {
  const paths = [given].flat().map((path) => (path instanceof URL ? fileURLToPath(path) : path));
  if (paths.length === 0 || paths.some((path) => typeof path !== "string"))
    throw new BatonError("invalid", "Give the path of a file or folder, or a list of them.");
  return { paths, limits: { ...DEFAULT_LIMITS, ...limits }, note: (message: string) => log.warn(message) };
}

async function otherDialect(source: FlowSource) {
  return isConductorFile(source) ? (await import("../server/dialects.ts")).DIALECTS[0] : undefined;
}

export async function checkFlows(given: Paths, options?: FileOptions): Promise<CheckedFlow[]> {
  const { paths, limits, note } = read(given, options);
  const byFile = await checkAll(await flowFilesAt(paths, { recursive: true, limits, note }), async (file) => {
    const source = await readFlowFile(file, limits);
    const definitions = await (await otherDialect(source))?.check(source, limits);
    if (definitions) return definitions.map(({ name }) => ({ file, name, schedules: [], warnings: [] }));
    const { flow } = checkFlow(source, limits);
    const warnings = [...checkPaths(flow.graph), ...unlistedScripts(source, limits)];
    describeFindings(warnings, source.source);
    return [{ file, name: flow.name, schedules: nextTimes(flow, Date.now()), warnings }];
  });
  return byFile.flat();
}

export async function testFlows(given: Paths, options?: FileOptions): Promise<TestReport> {
  const { paths, limits, note } = read(given, options);
  return playSuites(await loadSuites(paths, limits, note), limits);
}

export async function flowGraph(given: string | URL, options?: FileOptions): Promise<string> {
  const { paths, limits } = read(given, options);
  const source = await readFlowFile(paths[0] as string, limits);
  const diagram = await (await otherDialect(source))?.draw(source, limits);
  return mermaid(diagram ?? flowDiagram(checkFlow(source, limits).flow));
}

export async function flowTypes(given: Paths, options?: FileOptions & { recursive?: boolean }): Promise<string> {
  const { paths, limits, note } = read(given, options);
  const reading = { recursive: options?.recursive, option: "{ recursive: true }", limits, note };
  return declareTypes(await flowFilesAt(paths, reading), limits, note);
}
