export const OUTCOMES = ["started", "signaled", "kept", "replaced", "expired", "skipped", "failed"] as const;

/** An entry in a trigger's record. */
export interface Firing {
  at: number;
  outcome: (typeof OUTCOMES)[number];
  /** For a skip that its sender should take as done. */
  by?: "if" | "repeat" | "run";
  dueAt?: number;
  /** The delivery, file or run that set it off. */
  subject?: string;
  /** What it was matched, debounced or addressed by. */
  key?: string;
  reason?: string;
  run?: string;
}
