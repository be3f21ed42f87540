import type { Limits } from "../../expressions/limits.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Release } from "../../tasks/release.ts";
import type { CalendarDates } from "../calendars/calendars.ts";
import type { Finding } from "../check/check-paths.ts";
import { formatProblems, type Problem } from "../read/problem.ts";
import type { FlowFile } from "./listed-files.ts";
import { type Declarations, type Flow, loadFlow, loadSavedFlow, type PackedFlow } from "./load.ts";

/** What is stored as a flow's definition. Only a file on this host has a folder. */
export interface FlowSource {
  source: string;
  file: string;
  folder?: string;
  release?: Release;
  /** The folder that a server follows, if the file is in a subfolder of it. */
  root?: string;
  calendars?: CalendarDates;
  files?: FlowFile[];
  /** Not stored: the folder on this host from which `files` have just been read. */
  filesIn?: string;
  /** Only for its check, and not stored: its namespace, if that is not allowed the server's host. */
  guarded?: string;
}

export interface CheckedFlow extends FlowSource {
  flow: Flow;
}

/** All that saving needs of a checked flow. */
export interface DeclaredFlow extends FlowSource {
  flow: Declarations | Flow;
  /** In place of a graph: what spares its first run another parse. */
  packed?: PackedFlow;
}

export class InvalidFlow extends Refusal {
  constructor(
    message: string,
    readonly problems: Problem[],
  ) {
    super("invalid", message);
  }

  /** Tells of several files' mistakes at once. */
  static of(refusals: Refusal[]): InvalidFlow {
    const problems = refusals.flatMap((refusal) => (refusal instanceof InvalidFlow ? refusal.problems : []));
    return new InvalidFlow(refusals.map(({ message }) => message).join("\n\n"), problems);
  }
}

/** Quotes each in its line. If one is an error, that text is thrown. */
export function describeFindings(findings: Finding[], source: string): string {
  const text = formatProblems(
    findings.map((each) => ({ ...each, message: `${each.severity}: ${each.message}` })),
    source,
  );
  if (findings.some(({ severity }) => severity === "error")) throw new InvalidFlow(text, findings);
  return text;
}

export function checkFlow({ source, ...options }: FlowSource, limits: Limits): CheckedFlow {
  const { flow, problems } = loadFlow(source, { ...options, limits });
  if (!flow) throw new InvalidFlow(formatProblems(problems, source), problems);
  return { source, ...options, flow };
}

/** What a server on another host can use of it. */
export function withoutFolder({ source, file, calendars, files }: FlowSource): FlowSource {
  return { source, file, calendars, files };
}

/** Takes the text of a stored definition. */
export function readSavedFlow(text: string, limits: Limits): CheckedFlow {
  const { source, ...options }: FlowSource = JSON.parse(text);
  return { source, ...options, flow: loadSavedFlow(source, { ...options, limits }) };
}

/** Checks every item, even after one has failed. */
export async function checkAll<Item, Checked>(
  items: Iterable<Item>,
  check: (item: Item) => Promise<Checked>,
): Promise<Checked[]> {
  const checked: Checked[] = [];
  // Items that rest on one broken file share its refusal.
  const refusals = new Set<Refusal>();
  for (const item of items) {
    try {
      checked.push(await check(item));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refusals.add(error);
    }
  }
  if (refusals.size > 0) throw InvalidFlow.of([...refusals]);
  return checked;
}
