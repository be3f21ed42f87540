import type { Baton } from "./baton.ts";
import { batonOver } from "./client.ts";
import { rethrow } from "./refusals.ts";
import { remoteTransport } from "./remote.ts";
import type { ConnectOptions, OpenOptions } from "./types.ts";

export type * from "./baton.ts";
export { BatonError, type ErrorCode, FinalError, Interruption, InvalidFlowError } from "./errors.ts";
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
