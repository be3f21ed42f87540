/**
 * Runs in the sandbox ahead of a script that uses `calendars`, and gives each calendar its methods. It is made one line,
 * so that the script's own lines keep their numbers.
 */
export const BUSINESS_DAYS = String.raw`(() => {
  const DAY_MS = 86400000;
  const textOf = (day) => new Date(day * DAY_MS).toISOString().slice(0, 10);
  const dayOf = (given) => {
    const text = String(given instanceof Date ? given.toJSON() : given).slice(0, 10);
    const day = /^\d{4}-\d\d-\d\d$/.test(text) ? Date.parse(text) / DAY_MS : NaN;
    if (Number.isNaN(day) || textOf(day) !== text) throw new RangeError(given + " is not a date such as 2030-01-31");
    return day;
  };
  for (const calendar of Object.values(calendars)) {
    const holidays = new Set(calendar.dates);
    const isOpen = (day) => !calendar.weekend.includes(new Date(day * DAY_MS).getUTCDay()) && !holidays.has(textOf(day));
    Object.setPrototypeOf(calendar, {
      includes: (date) => holidays.has(textOf(dayOf(date))),
      isBusinessDay: (date) => isOpen(dayOf(date)),
      addBusinessDays(date, count) {
        if (!Number.isInteger(count)) throw new RangeError(count + " is not a whole number of days");
        let day = dayOf(date);
        for (let left = Math.abs(count); left > 0; ) if (isOpen((day += Math.sign(count)))) left--;
        while (!isOpen(day)) day++;
        return textOf(day);
      },
      businessDaysBetween(from, to) {
        const [start, end] = [dayOf(from), dayOf(to)];
        let count = 0;
        for (let day = Math.min(start, end); day < Math.max(start, end); day++) if (isOpen(day)) count++;
        return end < start ? -count : count;
      },
    });
  }
})();`.replaceAll("\n", "");
