import { basename } from "node:path";
import type { Limits } from "../../expressions/limits.ts";
import { checkPaths, type Finding } from "../../flow/check/check-paths.ts";
import {
  type CheckedFlow,
  checkAll,
  checkFlow,
  describeFindings,
  type FlowSource,
} from "../../flow/compile/checked.ts";
import { isConductorFile } from "../../flow/files/conductor-file.ts";
import { FLOW_FILE, readFlowFile } from "../../flow/files/flow-files.ts";
import { flowFilesAt } from "../../flow/files/flow-paths.ts";
import { unlistedScripts } from "../../flow/files/unlisted-scripts.ts";
import { type NextTimes, nextTimes } from "../../flow/next-times.ts";
import { loadConductor } from "../dialects.ts";
import { table } from "../format.ts";
import { oneLine, print, printJson, printNote } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

export async function check(paths: string[], { limit, json }: OptionsOf<"check">): Promise<void> {
  const files = await flowFilesAt(paths, { recursive: true, limits: limit, note: printNote });
  const byFile = await checkAll(files, async (file) =>
    (await flowsIn(file, limit)).map((found) => ({ file, ...found })),
  );
  const flows = byFile.flat();
  noteNamesakes(flows.filter(({ file }) => FLOW_FILE.test(basename(file))));
  if (json) printJson({ flows, problems: [] });
  for (const file of json ? [] : files) {
    const schedules = flows.flatMap((flow) => (flow.file === file && flow.schedules) || []);
    print([`${oneLine(file)}: ok`, ...schedules.map(describeNextTimes)].join("\n"));
  }
}

/** Not a mistake, since a server may be given only one of them, as when the other is in an archive. */
function noteNamesakes(flows: { file: string; name: string }[]): void {
  const holders = new Map<string, string>();
  for (const { file, name } of flows) {
    const first = holders.get(name) ?? file;
    holders.set(name, first);
    if (first !== file) printNote(`${first} and ${file} both hold "${name}". Only one of them can be in use.`);
  }
}

type Found = { name: string; schedules?: NextTimes[]; warnings?: Finding[] };

async function flowsIn(file: string, limits: Limits): Promise<Found[]> {
  const source = await readFlowFile(file, limits);
  if (isConductorFile(source))
    return (await (await loadConductor("files")).checkDefinitions(source, limits)).map(({ name }) => ({ name }));
  const checked = checkFlow(source, limits);
  const { flow } = checked;
  const warnings = [...tryPaths(checked), ...noteUnlisted(source, limits)];
  const schedules = nextTimes(flow, Date.now());
  return [{ name: flow.name, schedules: ifAny(schedules), warnings: ifAny(warnings) }];
}

function ifAny<T>(items: T[]): T[] | undefined {
  return items.length > 0 ? items : undefined;
}

export function noteUnlisted(flow: FlowSource, limits: Limits): Finding[] {
  return tell(unlistedScripts(flow, limits), flow.source);
}

/** Tries a flow's paths. Errors are thrown, and warnings are printed and returned. */
export function tryPaths({ flow, source }: CheckedFlow): Finding[] {
  return tell(checkPaths(flow.graph), source);
}

function tell(findings: Finding[], source: string): Finding[] {
  const text = describeFindings(findings, source);
  if (findings.length > 0) printNote(`${text}\n`);
  return findings;
}

function describeNextTimes({ trigger, zone, next }: NextTimes): string {
  if (next.length === 0) return `  ${trigger} has no time left to fire at`;
  // Swedish writes dates as ISO 8601 does.
  const wall = (time: string): string => new Date(time).toLocaleString("sv-SE", { timeZone: zone });
  const day = (time: string): string => new Date(time).toLocaleString("en-US", { timeZone: zone, weekday: "short" });
  return `  ${trigger} fires next, in ${zone}:\n${table(next.map((time) => ["  ", `${day(time)} ${wall(time)}`, time]))}`;
}
