import { withBaton } from "../baton.js";
import { openingTimes } from "../browser.js";
import { Connection } from "../connection.js";

const FLOW = `
inputs: { count: { type: number } }
tasks:
  list: { script: "return Array.from({ length: inputs.count }, (_, index) => index)" }
  all:
    each:
      in: \${{ tasks.list.output }}
      tasks:
        note: { set: { last: "\${{ item }}" } }
vars: { last: 0 }
`;

async function endedRun({ url, key }, count) {
  const connection = new Connection(url, key);
  try {
    await connection.request("POST", "/v1/flows", { file: "wide.yaml", source: FLOW });
    let run = JSON.parse(await connection.request("POST", "/v1/runs", { flow: "wide", input: { count } }));
    while (!run.endedAt) run = JSON.parse(await connection.request("GET", `/v1/runs/${run.id}?waitMs=10000`));
    if (run.status !== "succeeded") throw new Error(`An each over ${count} items gave ${run.error}`);
    return run.id;
  } finally {
    connection.close();
  }
}

/** The console's page of a run with many attempts, in Chromium. */
export function runPage({ db, rounds, size = 10_000 }) {
  return withBaton(db, async (server) => {
    const [id, count] = [await endedRun(server, size), size.toLocaleString("en")];
    const views = [
      ["Graph", `/runs/${id}`, ".node .badge", `${count} succeeded`],
      ["Timeline", `/runs/${id}?tab=timeline`, ".lane", "item 0"],
    ];
    const title = `Opening the page of a run of ${count} attempts: ${server.name}`;
    return { title, figures: await openingTimes(server, views, rounds) };
  });
}
