import type { TriggerRow } from "../store/triggers.ts";

interface Version {
  version: number;
  description: string | null;
}

/** The definitions that a dialect has registered, as the catalog stands. */
export interface Repository {
  names(): string[];
  /** Oldest first. Empty for a name that it lacks. */
  versions(name: string): Version[];
  /** `source` is for people to read, and `text` for the dialect to draw. */
  read(name: string, version: number): Promise<{ source: string; text: string; savedAt?: number } | undefined>;
  /** The triggers that start a definition by themselves. */
  triggersOf(name: string): Promise<TriggerRow[]>;
  /** The name of the definition that one of its triggers starts. */
  startedBy(trigger: TriggerRow): string;
}
