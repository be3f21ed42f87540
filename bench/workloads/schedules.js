import { atRest } from "../at-rest.js";
import { withBaton } from "../baton.js";
import { Connection } from "../connection.js";
import { summarize } from "../summary.js";

const FLOWS_PER_REQUEST = 250;

/** Daily, and next due in about twelve hours. */
function scheduledFlow(index) {
  const cron = `${index % 60} ${(new Date().getUTCHours() + 12) % 24} * * *`;
  return {
    file: `daily_${index}.yaml`,
    source: `triggers: { daily: { schedule: "${cron}" } }\ntasks: { rest: { delay: 1ms } }\n`,
  };
}

async function addSchedules(connection, count) {
  let added = 0;
  for (let from = 0; from < count; from += FLOWS_PER_REQUEST) {
    const flows = Array.from({ length: Math.min(FLOWS_PER_REQUEST, count - from) }, (_, n) => scheduledFlow(from + n));
    const saved = JSON.parse(await connection.request("POST", "/v1/flows", flows));
    added += saved.filter(({ triggers }) => triggers.daily.kind === "schedule").length;
  }
  if (added !== count) throw new Error(`Of ${count} schedules, ${added} were saved`);
}

/** The CPU that a server uses while nothing is due: empty, then with one schedule in each of many flows. */
export function schedules({ size = 10_000, ...options }) {
  return withBaton(options.db, async ({ name, url, key, usage }) => {
    const connection = new Connection(url, key);
    const empty = await atRest({ usage }, options);
    await addSchedules(connection, size).finally(() => connection.close());
    const full = await atRest({ usage }, options);
    const runs = await connection.request("GET", "/v1/runs").finally(() => connection.close());
    if (JSON.parse(runs).length > 0) throw new Error("A schedule fired before it was due");
    return {
      title: `The server's CPU while no schedule is due: ${name}`,
      figures: [
        summarize("No schedules", "% of a core", empty.percents),
        summarize(`${size.toLocaleString("en-US")} schedules`, "% of a core", full.percents),
      ],
    };
  });
}
