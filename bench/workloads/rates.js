import { setTimeout as sleep } from "node:timers/promises";
import { atRest } from "../at-rest.js";
import { removeFolder, temporaryFolder, withBaton } from "../baton.js";
import { Connection } from "../connection.js";
import { temporaryDatabase } from "../database.js";
import { summarize } from "../summary.js";

const PER_RUN = 100;
const FLOW = `
tasks:
  all:
    each:
      in: ${JSON.stringify(Array(PER_RUN).fill(0))}
      parallel: true
      tasks:
        send: { worker: partner, rate: { name: partner, limit: 1, per: 24h } }
`;

/** Of the first attempt in the newest run. */
async function placeInLine(connection) {
  const [{ id }] = JSON.parse(await connection.request("GET", "/v1/runs?limit=1"));
  const { summary } = JSON.parse(await connection.request("GET", `/v1/runs/${id}/why`));
  return Number(/number (\d+) in line/.exec(summary)?.[1]);
}

async function restBehindRate({ name, url, key, usage }, options, runs, isNew) {
  const connection = new Connection(url, key);
  try {
    if (isNew) await connection.request("POST", "/v1/flows", { file: "paced.yaml", source: FLOW });
    for (let n = 0; isNew && n < runs; n++) {
      await connection.request("POST", "/v1/runs", { flow: "paced" });
      // Runs that start within a millisecond have no order.
      await sleep(1);
    }
    const { percents } = await atRest({ usage }, options);
    // One attempt has passed the rate.
    const [place, expected] = [await placeInLine(connection), (runs - 1) * PER_RUN];
    if (place !== expected) throw new Error(`The last run is number ${place} in line, not ${expected}`);
    return { name, percents };
  } finally {
    connection.close();
  }
}

/** The CPU that a server uses while many attempts wait for a rate, before and after a restart. */
export async function rates({ size = 100_000, ...options }) {
  const runs = Math.max(2, Math.ceil(size / PER_RUN));
  const [data, database] = [temporaryFolder(), options.db && (await temporaryDatabase(options.db))];
  const measure = (isNew) =>
    withBaton(undefined, (server) => restBehindRate(server, options, runs, isNew), {
      data,
      env: { BATON_DB: database?.url },
    });
  try {
    const [first, again] = [await measure(true), await measure(false)];
    const count = (runs * PER_RUN).toLocaleString("en-US");
    return {
      title: `The server's CPU with ${count} attempts behind a rate: ${database ? `Baton on ${database.name}` : first.name}`,
      figures: [
        summarize("As they were started", "% of a core", first.percents),
        summarize("After a restart", "% of a core", again.percents),
      ],
    };
  } finally {
    await database?.drop();
    removeFolder(data);
  }
}
