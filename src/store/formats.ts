// A record is stored as `[format, record]`. What release 0.1.0 stored is the bare record, and has format 1.

import type { Json, JsonObject } from "../expressions/json.ts";

/** It may change the record in place. Its parameter's type describes the old format, so it names no type of today's. */
type Upgrade = (old: never) => unknown;

/**
 * To change the shape of a record, add a function to its list. The first takes format 1 and gives format 2, and so on.
 * An older record goes through those that it has missed each time that it is read, until it is next written. Heads and
 * attempts come without their `input`, `output` and `vars`. A new member that may be missing needs no upgrade.
 */
const UPGRADES = {
  run: [(head: never) => offsetAsGap(dueFromFiring(head)), renameHeadFields],
  attempt: [countOpenScopes, groupByKind],
  journal: [deedAsIntervention],
  log: [],
  message: [],
  trigger: [filesAsExtra],
  firing: [],
  event: [],
  catalog: [],
  audit: [],
  presence: [],
} satisfies Record<string, Upgrade[]>;

export type RecordType = keyof typeof UPGRADES;

/** It has no date, since only the run's definition tells the zone. */
function dueFromFiring<Head extends { extra: { fired?: { dueAt?: number } } }>(head: Head): Head {
  const atMs = head.extra.fired?.dueAt;
  return atMs === undefined ? head : { ...head, due: { atMs } };
}

function offsetAsGap(head: { extra: JsonObject & { seqOffset?: number; seqGaps?: Json[] } }): unknown {
  const { seqOffset, seqGaps = [], ...extra } = head.extra;
  return seqOffset === undefined ? head : { ...head, extra: { ...extra, seqGaps: [[0, seqOffset], ...seqGaps] } };
}

/** A group's state was "opened", and a copy's a number. */
function countOpenScopes(attempt: { state?: Json }): unknown {
  const open = attempt.state === "opened" ? 1 : attempt.state;
  return typeof open === "number" ? { ...attempt, state: { open } } : attempt;
}

function renameHeadFields({ hasAdrift, deferred, ...head }: JsonObject): unknown {
  return {
    ...head,
    ...(hasAdrift && { hasUnconfirmedStop: hasAdrift }),
    ...(deferred && { pendingCommand: deferred }),
  };
}

function groupByKind(old: JsonObject & { state?: JsonObject }): unknown {
  const { queue, rate, executor, server, handle, sealed, brief, passes, reviving, ...attempt } = old;
  return {
    ...attempt,
    job: (queue ?? executor) === undefined ? undefined : { queue, rate, executor, server, handle },
    state: sealed || brief ? { ...old.state, tape: sealed, isBrief: brief } : old.state,
    successes: passes,
    reviving: reviving && (reviving === "stay" ? "repair" : "retry"),
  };
}

function deedAsIntervention(entries: { deed?: Json }[]): unknown {
  return entries.map(({ deed, ...entry }) => (deed ? { ...entry, intervention: deed } : entry));
}

function filesAsExtra({ files, ...trigger }: { files?: Json }): unknown {
  return files ? { ...trigger, extra: { files } } : trigger;
}

/** What to store for a record of today's format. */
export function withFormat(type: RecordType, record: unknown): [number, unknown] {
  return [UPGRADES[type].length + 1, record];
}

/** A stored record in today's format. */
export function upgraded<T>(type: RecordType, stored: unknown): T {
  const upgrades: Upgrade[] = UPGRADES[type];
  const isMarked = Array.isArray(stored) && typeof stored[0] === "number";
  const format: number = isMarked ? stored[0] : 1;
  if (format > upgrades.length + 1) {
    throw new Error(
      `A stored ${type} record has format ${format} and this Baton knows only ${upgrades.length + 1}. Upgrade Baton.`,
    );
  }
  let record: unknown = isMarked ? stored[1] : stored;
  for (let next = format - 1; next < upgrades.length; next++) record = upgrades[next]?.(record as never);
  return record as T;
}
