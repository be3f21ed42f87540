import type { Baton, TestBaton } from "./baton.ts";
import { batonOver } from "./client.ts";
import { rethrow } from "./refusals.ts";
import { remoteTransport } from "./remote.ts";
import type {
  CheckedFlow,
  ConnectOptions,
  FileOptions,
  OpenOptions,
  Paths,
  RestoredBackup,
  TestOptions,
  TestReport,
} from "./types.ts";

export type * from "./baton.ts";
export { BatonError, type ErrorCode, FinalError, Interruption, InvalidFlowError } from "./errors.ts";
export type * from "./flow-types.ts";
export type * from "./types.ts";

/** Runs Baton inside this program. It takes up the stored runs and fires triggers, until it is closed. */
export async function open(options: OpenOptions = {}): Promise<Baton> {
  // A program that only connects never loads the server.
  const { embeddedTransport } = await import("./embedded.ts");
  return batonOver(await embeddedTransport(options).catch(rethrow));
}

/** Reaches a server. It rejects unless the server answers and knows the key. */
export async function connect(options: ConnectOptions): Promise<Baton> {
  return batonOver(await remoteTransport(options).catch(rethrow));
}

/** Runs Baton in memory, on a virtual clock. Workers' functions and scripts really run, and all other work is mocked. */
export async function openTest(options: TestOptions = {}): Promise<TestBaton> {
  return (await import("./testing/open.ts")).openOnVirtualClock(options).catch(rethrow);
}

/** As `baton check`. It rejects with an `InvalidFlowError` if a flow has a mistake. */
export async function checkFlows(paths: Paths, options?: FileOptions): Promise<CheckedFlow[]> {
  return (await import("./local.ts")).checkFlows(paths, options).catch(rethrow);
}

/** As `baton test`. A case that fails is in the report, and is no error. */
export async function testFlows(paths: Paths, options?: FileOptions): Promise<TestReport> {
  return (await import("./local.ts")).testFlows(paths, options).catch(rethrow);
}

/** As `baton graph`, which prints Mermaid. */
export async function flowGraph(file: string | URL, options?: FileOptions): Promise<string> {
  return (await import("./local.ts")).flowGraph(file, options).catch(rethrow);
}

/** As `baton types`. */
export async function flowTypes(paths: Paths, options?: FileOptions & { recursive?: boolean }): Promise<string> {
  return (await import("./local.ts")).flowTypes(paths, options).catch(rethrow);
}

/** Copies a SQLite store, also while it is in use. */
export async function backUp(
  file: string,
  { data = ".baton", db }: Pick<OpenOptions, "data" | "db"> = {},
): Promise<{ file: string; bytes: number }> {
  return (await import("../server/backups.ts")).backUp(file, { data, db }).catch(rethrow);
}

/** Puts a backup in the place of a store that is not in use. The store is then on hold, until `release`. */
export async function restoreBackup(
  file: string,
  { data = ".baton", db }: Pick<OpenOptions, "data" | "db"> = {},
): Promise<RestoredBackup> {
  return (await import("../server/backups.ts")).restoreBackup(file, { data, db }).catch(rethrow);
}
