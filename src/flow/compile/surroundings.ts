import { type Limits, overLimit } from "../../expressions/limits.ts";
import type { Setting, Surroundings } from "../../triggers/kind.ts";
import { writtenDates } from "../calendars/calendars.ts";
import { spend } from "../read/effort.ts";
import type { Field } from "../read/field.ts";

const SYMBOLS_PER_CRON_LINE = 30;

/** What a flow's triggers and alerts are read with. It holds them to the limits, all of them together. */
export function surroundingsOf(
  root: Field,
  place: Pick<Surroundings, "folder" | "calendars">,
  limits: Limits,
): Surroundings {
  const { source } = root;
  const refuse = ({ offset }: Pick<Setting, "offset">, subject: string): never =>
    source.giveUp(offset, "limit", `${overLimit(subject, "triggers", limits)}.`);
  const declared = ["triggers", "alerts"].flatMap((key) => [...(root.get(key)?.entries.values() ?? [])]);
  const excess = declared[limits.triggers];
  if (excess) refuse(excess.key, "The number of triggers and alerts");
  let lines = 0;
  return {
    ...place,
    readDates: writtenDates,
    countDays: ({ offset }, days) => source.countDays(days, offset, limits),
    countCronLine(line) {
      spend(SYMBOLS_PER_CRON_LINE);
      if (++lines > limits.triggers) refuse(line, "The number of cron lines");
    },
  };
}
