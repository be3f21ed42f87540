import ICAL from "ical.js";
import { RRuleTemporal } from "rrule-temporal";
import { DAY_MS } from "./days.ts";
import { readTime, type Time, wallIn, type Zone } from "./ics-times.ts";

/** Events that repeat for ever are followed to the end of this year. */
const LAST_YEAR = 2099;
/** Some programs write a year such as 4500 or 9999 for "never". */
const NEVER_MS = Date.UTC(3000, 0);
const MAX_PERIODS = 100_000;
const MAX_CANDIDATES = 1_000_000;

const PART = new RegExp(
  `^(?:${[
    "(?:FREQ|WKST|RSCALE|SKIP|X-[\\w-]+)=[\\w-]+",
    "UNTIL=.+",
    "(?:COUNT|INTERVAL)=0*[1-9]\\d*",
    "BY(?:SECOND|MINUTE|HOUR|MONTH)=[\\dL,]+",
    "BY(?:MONTHDAY|YEARDAY|WEEKNO|SETPOS)=(?:[+-]?0*[1-9]\\d*(?:,|$))+",
    "BYDAY=[\\w,+-]+",
  ].join("|")})$`,
);

const stamp = (wallMs: number): string => new Date(wallMs).toISOString().replace(/[-:]|\.\d+/g, "");

/** The library passes over a part that it cannot read, and would then give the days of another rule. */
function partsOf(rule: string): Map<string, string> {
  const parts = rule.toUpperCase().replace(/\s/g, "").split(";").filter(Boolean);
  const wrong = parts.find((part) => !PART.test(part));
  if (wrong) throw new Error(`its rule cannot have ${wrong}`);
  // This checks the range of each number.
  ICAL.Recur.fromString(parts.filter((part) => part.startsWith("BY")).join(";"));
  return new Map(parts.map((part) => part.split("=", 2) as [string, string]));
}

/**
 * The starts that a rule gives, on the wall of the first one, which for a date is that of `home`.
 * With `startCounts`, the first one is part of a COUNT even if it does not fit the rule.
 */
export function startsOf(rule: string, start: Time, home: Zone, startCounts: boolean): number[] {
  const parts = partsOf(rule);
  const count = Number(parts.get("COUNT") ?? Number.POSITIVE_INFINITY);
  const until = parts.has("UNTIL") ? readTime(parts.get("UNTIL") ?? "", undefined) : undefined;
  let lastMs = until ? wallIn(start.zone ?? home, until) + (until.isDate ? DAY_MS - 1000 : 0) : NEVER_MS;
  if (lastMs >= NEVER_MS && !parts.has("COUNT")) {
    lastMs = Date.UTC(LAST_YEAR + 1, 0) - 1000;
    if (start.wallMs > lastMs) throw new Error(`it begins after ${LAST_YEAR}, so its rule needs a COUNT or an UNTIL`);
    parts.set("UNTIL", stamp(lastMs));
  } else if (parts.has("COUNT")) parts.delete("UNTIL");
  else parts.set("UNTIL", stamp(lastMs));
  if (start.isDate) for (const name of ["BYHOUR", "BYMINUTE", "BYSECOND"]) parts.delete(name);

  const starts = expand(`DTSTART:${stamp(start.wallMs)}\nRRULE:${[...parts].map((part) => part.join("=")).join(";")}`);
  const room = startCounts && starts[0] !== start.wallMs ? count - 1 : count;
  return starts.slice(0, room).filter((wallMs) => !until || wallMs <= lastMs);
}

function expand(rruleString: string): number[] {
  try {
    return new RRuleTemporal({ rruleString, maxIterations: MAX_PERIODS, maxCandidateEvaluations: MAX_CANDIDATES })
      .all()
      .map(({ epochMilliseconds }) => epochMilliseconds);
  } catch (error) {
    if (!/^Maximum /.test((error as Error).message)) throw error;
    throw new Error(`its rule does not end within ${MAX_PERIODS} periods and ${MAX_CANDIDATES} times`);
  }
}
