// The `duration` and `until` of a WAIT task.
const DURATION =
  /^(?:(\d+)\s*(?:days?|d)\s*)?(?:(\d+)\s*(?:hours?|hrs?|h)\s*)?(?:(\d+)\s*(?:minutes?|mins?|m)\s*)?(?:(\d+)\s*(?:seconds?|secs?|s))?$/i;
const UNTIL = /^(\d+)-(\d+)-(\d+)(?:\s+(\d+):(\d+)(?: (.+))?)?$/;
const OFFSET = /^(?:GMT([+-])(\d\d?):(\d\d)|([+-])(\d\d)(\d\d))$/i;

// Each is a fixed offset in hours, as Java reads it: PST is -8 in July too, and IST is Israel's.
const ABBREVIATIONS: [hours: number, names: string][] = [
  [-11, "SST"],
  [-10, "HAST HAT HDT HST"],
  [-9, "AKST AKT HADT"],
  [-8, "AKDT PST PT"],
  [-7, "MST MT PDT"],
  [-6, "CST CT MDT"],
  [-5, "CDT EST ET"],
  [-4, "AST AT EDT"],
  [-3.5, "NST NT"],
  [-3, "ADT"],
  [-2.5, "NDT"],
  [0, "GMT UTC WET"],
  [1, "BST CET WAT WEST"],
  [2, "CAT CEST EET IST IT SAST"],
  [3, "EAT EEST IDT MSK"],
  [5, "PKST PKT"],
  [7, "WIB"],
  [8, "AWDT AWST AWT HKST HKT WITA"],
  [9, "JDT JST JT KST WIT"],
  [9.5, "ACST ACT"],
  [10, "AEST AET CHST"],
  [10.5, "ACDT"],
  [11, "AEDT"],
  [12, "NZST NZT"],
  [13, "NZDT"],
];

/** Milliseconds in text such as `1 day 2h 30 mins`: whole numbers, largest unit first. */
export function parseWaitDuration(text: string): number | undefined {
  const match = DURATION.exec(text.trim());
  if (!match) return undefined;
  const [days = 0, hours = 0, minutes = 0, seconds = 0] = match.slice(1).map((part) => Number(part ?? 0));
  const durationMs = (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000;
  return Number.isSafeInteger(durationMs) ? durationMs : undefined;
}

/**
 * Epoch milliseconds of `yyyy-MM-dd`, with or without ` HH:mm` and then a zone; the server's zone if there is none.
 * As on Conductor, a field that is too large rolls over, so `24:00` is the next midnight.
 */
export function parseWaitUntil(text: string): number | undefined {
  const match = UNTIL.exec(text.trim());
  if (!match) return undefined;
  const [year = 0, month = 0, day = 0, hour = 0, minute = 0] = match.slice(1, 6).map((part) => Number(part ?? 0));
  const zone = match[6];
  const time =
    zone === undefined
      ? new Date(year, month - 1, day, hour, minute)
      : new Date(Date.UTC(year, month - 1, day, hour, minute - (offsetMinutes(zone) ?? Number.NaN)));
  return Number.isNaN(time.getTime()) ? undefined : time.getTime();
}

function offsetMinutes(zone: string): number | undefined {
  const [sign, hours, minutes] = OFFSET.exec(zone)?.slice(1).filter(Boolean) ?? [];
  if (sign) return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
  const known = ABBREVIATIONS.find(([, names]) => names.split(" ").includes(zone.toUpperCase()));
  return known ? known[0] * 60 : longNames().get(zone.toLowerCase());
}

let minutesByLongName: Map<string, number | undefined> | undefined;

/** Names such as "Pacific Standard Time", and "Pacific Time" for the same, gathered from one winter and one summer day. */
function longNames(): Map<string, number | undefined> {
  if (minutesByLongName) return minutesByLongName;
  minutesByLongName = new Map();
  for (const timeZone of ["UTC", ...Intl.supportedValuesOf("timeZone")]) {
    const [names, offsets] = (["long", "longOffset"] as const).map(
      (timeZoneName) => new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName }),
    );
    for (const dayMs of [Date.UTC(2025, 0, 15), Date.UTC(2025, 6, 15)]) {
      const [name = "", offset = ""] = [names, offsets].map((format) => format?.formatToParts(dayMs).at(-1)?.value);
      for (const spelling of [name, name.replace(" Standard ", " ")])
        minutesByLongName.set(spelling.toLowerCase(), offsetMinutes(offset));
    }
  }
  return minutesByLongName;
}
