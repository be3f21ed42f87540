import type { Ask, CommonRoute } from "../client/routes.ts";
import type { Limits } from "../expressions/limits.ts";
import type { FlowSource } from "../flow/compile/checked.ts";
import type { Deployed, DeployRequest } from "../flow/operations/deploy.ts";
import type { Bytes, Content } from "../store/blobs/content.ts";
import { BatonError } from "./errors.ts";
import type { Logger } from "./types.ts";

/** All that differs between Baton in this process and a server elsewhere. */
export interface Transport {
  readonly url: string | undefined;
  readonly log: Logger;
  /** What flows' files are read under. */
  readonly limits: Limits;
  /** What this program's claims are recorded under. */
  readonly workerName: string;
  /** Only a test has a clock of its own. */
  readonly virtualClock?: { now(): number };
  readonly ask: Ask<CommonRoute>;
  deploy(flows: FlowSource[], pruning: Omit<DeployRequest, "flows">, signal: AbortSignal): Promise<Deployed>;
  consoleLink(signal: AbortSignal): Promise<string>;
  upload(source: Bytes, signal: AbortSignal): Promise<Content>;
  download(id: string, sha256: string): Bytes;
  downloadUnread(event: { flow: string; trigger: string; entry: number }): Bytes;
  /** Calls still work after it, so that workers can give their last answers. */
  stop?(drainMs: number): void;
  close?(): Promise<void>;
}

/** A wrong one would otherwise show only at the first outage, by ending the workers. */
export function checkLogger(log: Logger): void {
  if (typeof log?.warn !== "function" || typeof log.error !== "function")
    throw new BatonError("invalid", '"log" must have the functions warn and error, as console has.');
}
