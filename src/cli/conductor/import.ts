import { existsSync } from "node:fs";
import { assess, type Verdict, verdictOf } from "../../conductor/import/assess.ts";
import { readInventory } from "../../conductor/import/inventory.ts";
import { OldServer } from "../../conductor/import/old-server.ts";
import { type Transfer, transfer } from "../../conductor/import/transfer.ts";
import { hasPassed, type Verified, verify } from "../../conductor/import/verify.ts";
import {
  type DefinitionReport,
  describeDefinitions,
  describeRun,
  describeVerification,
} from "../../conductor/import/wording.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { dataPaths } from "../../server/data-folder.ts";
import { isLoopback } from "../../tasks/loopback.ts";
import { Client, findServer } from "../client.ts";
import { EXIT } from "../exit.ts";
import { DEFAULT_DATA } from "../options.ts";
import { oneLine, print, printJson, printNote } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

const DEFAULT_COUNT = 20;
const SHORTFALLS: (Verdict | Transfer["action"] | undefined)[] = ["unsupported", "refused", "kept"];

export function importConductor(url: string, options: OptionsOf<"import">): Promise<number> {
  const old = new OldServer(url, process.env);
  if (options.verify && options.dryRun)
    throw new Refusal("invalid", "--verify changes nothing either. Give it and --dry-run one at a time.");
  if (options.verify) return verifyRuns(old, options);
  if (options.workflow || options.id || options.count)
    throw new Refusal("invalid", "--count, --workflow and --id choose runs for --verify.");
  return importDefinitions(old, options);
}

function printLines(lines: string[]): void {
  for (const line of lines) print(oneLine(line));
}

async function importDefinitions(old: OldServer, options: OptionsOf<"import">): Promise<number> {
  const client = await reachBaton(old, options);
  const inventory = await readInventory(old);
  if (!inventory.schedule) printNote(`${old.url} has no scheduler, so there are no schedules to import.`);
  const items = assess(inventory, options.limit, options.allow);
  const transfers = client && (await transfer(items, client, options));
  const reports = items.map((item): DefinitionReport => {
    const { kind, name, version, findings } = item;
    return { kind, name, version, verdict: verdictOf(item), findings, ...transfers?.get(item) };
  });
  if (options.json) printJson(reports);
  else printLines(describeDefinitions(reports, options.dryRun === true));
  const fallsShort = reports.some(
    ({ verdict, action, firesTwice }) => firesTwice || SHORTFALLS.includes(action ?? verdict),
  );
  return fallsShort ? EXIT.failed : EXIT.succeeded;
}

/** A dry run does without a server, unless one was named. */
async function reachBaton(old: OldServer, options: OptionsOf<"import">): Promise<Client | undefined> {
  try {
    // Both listen on 8080 by default, and Conductor must not be handed Baton's key.
    if (placeOf(findServer(options, process.env.BATON_KEY).url) === placeOf(new URL(old.url)))
      throw new Refusal(
        "invalid",
        `${old.url} is also where Baton would be called. Name Baton's server with --server.`,
      );
    // For the same reason, the default port is not tried: Conductor may be there under another name.
    if (options.server === undefined && !existsSync(dataPaths(options.data ?? DEFAULT_DATA).url))
      throw new Refusal("invalid", "No Baton server uses this folder. Name one with --server.");
    const client = new Client(options);
    await client.ask("GET /v1/submissions", {});
    return client;
  } catch (error) {
    if (!(error instanceof Refusal) || !options.dryRun || options.server !== undefined) throw error;
    printNote("No Baton server was reached, so this says only what is supported.");
    return undefined;
  }
}

function placeOf({ hostname, port, pathname }: URL): string {
  return `${isLoopback(hostname) ? "" : hostname}:${port}${pathname.replace(/(\/api)?\/*$/, "")}`;
}

async function verifyRuns(old: OldServer, options: OptionsOf<"import">): Promise<number> {
  const { count = DEFAULT_COUNT, workflow: workflows, id: ids, limit, json } = options;
  const tell = (run: Verified): void => printLines(json ? [] : describeRun(run));
  const selection = { count, workflows, ids };
  const verification = await verify(old, selection, limit, tell);
  if (json) printJson(verification);
  else printLines(describeVerification(verification));
  return hasPassed(verification, selection) ? EXIT.succeeded : EXIT.failed;
}
