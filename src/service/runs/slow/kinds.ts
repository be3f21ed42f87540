/** How a run's time may be spent, each with words that can follow "was". The console shares this. */
export const SPENT_ON = {
  work: "working",
  worker: "waiting for a worker",
  slot: "waiting for a slot on the server",
  agent: "waiting for an agent",
  lock: "waiting for a lock",
  rate: "waiting for a rate",
  hold: "on hold",
  retry: "waiting to try again",
  timer: "waiting for a timer",
  signal: "waiting for a signal",
  approval: "waiting for approval",
  report: "waiting for an update",
  child: "waiting for a called run",
  pause: "paused",
  operator: "waiting for someone to retry it",
  engine: "between tasks",
} as const;

export type Spent = keyof typeof SPENT_ON;

export function describeSpent({ kind, name }: { kind: Spent; name?: string }): string {
  return name === undefined ? SPENT_ON[kind] : `${SPENT_ON[kind]} (${name})`;
}
