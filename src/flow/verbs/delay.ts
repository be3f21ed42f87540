import { timerKind } from "../../engine/kinds/wait.ts";
import { expectedDuration, parseDurationMs } from "../../expressions/duration.ts";
import { about, aloneOrInMap, TEXT } from "../../expressions/shapes.ts";
import { isDate } from "../../triggers/zone.ts";
import type { Verb } from "./verb.ts";

const TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?$/i;

export const delay: Verb = {
  shape: () =>
    about(
      "Waits for a duration such as 30s, or until a time.",
      aloneOrInMap("a duration such as 30s", TEXT, { until: "A time with its zone, such as 2030-01-31T09:00:00Z." }),
    ),
  compile(setting, { values }) {
    const until = setting.get("until");
    const timeMs = until
      ? values.parsed(until, parseTimeMs, expectedTime)
      : values.parsed(setting, parseDurationMs, expectedDuration);
    return {
      kind: timerKind((step, { token, enteredAt = step.nowMs }) => timeMs(step, token) + (until ? 0 : enteredAt)),
    };
  },
};

export function parseTimeMs(text: string): number | undefined {
  const [, day = "", time, zone] = TIME.exec(text) ?? [];
  const timeMs = Date.parse(`${day}T${time}${zone}`);
  // `Date` would turn 30 February into a day in March.
  return zone && !Number.isNaN(timeMs) && isDate(day) ? timeMs : undefined;
}

function expectedTime(text: string): string {
  return parseTimeMs(`${text}Z`) === undefined
    ? "a time such as 2030-01-31T09:00:00Z"
    : "a time with a zone, since it is ambiguous without one: add Z for UTC, or an offset such as +01:00";
}
