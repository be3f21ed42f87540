import type { Outgoing, Subscription } from "../../tasks/brokers/broker.ts";
import type { Guard } from "../../tasks/guard.ts";

/** Is given an event's name after its colon, and what the broker's secret holds. */
export type Provider = (name: string, settings: { url: string; group?: string; prefix?: string }) => Place;

/** One event's topic, subject, queue or exchange. */
export interface Place {
  url: string;
  /** What a message with this id needs to get there. */
  address(id: string): Pick<Outgoing, "topic" | "key" | "headers">;
  /** Makes what Conductor would make before it publishes, if that is missing. */
  declare?(guard: Guard | undefined, signal: AbortSignal): Promise<void>;
  /** The same for reading. It goes on from where Conductor stopped, or if that is nowhere from `sinceMs`. */
  subscribe(
    reader: { name: string; sinceMs: number },
    guard: Guard | undefined,
    signal: AbortSignal,
  ): Promise<Subscription>;
}
