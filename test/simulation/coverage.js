/** This many seeds are enough to meet all of it. */
export const SLICE = 500;

/** All that a slice must have met, or its passing would say little. */
const MET = [
  ...["crash", "graceful restart", "short pause", "pause past the lease", "outage", "slow query", "lost connection"],
  ...["unknown commit, applied", "unknown commit, not applied", "lost hint"],
  ...["row wait", "row skipped", "row timeout"],
  ...["silent worker", "late result", "repeated result", "result ignored", "start refused"],
  ...["cancel", "force", "pause", "resume", "retry", "retry in children", "restart", "retry a flow"].map(
    (name) => `command: ${name}`,
  ),
  ...["attempt retried", "attempt timeout", "attempt lost", "task taken over"],
  ...["cut off", "fenced work taken over", "result kept after a stop"],
  ...["execution stopped", "execution repeated", "lock granted", "rate reached"],
  ...["command: migrate", "migration refused"],
  ...["undo done", "undo failed"],
  ...["run succeeded", "run failed", "run canceled"],
];

export function unmet(totals) {
  return MET.filter((what) => !totals[what]);
}
