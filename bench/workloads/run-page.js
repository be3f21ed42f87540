import { withBaton } from "../baton.js";
import { Connection } from "../connection.js";
import { summarize } from "../summary.js";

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
/** No name but loopback's resolves, so the browser's own services reach nothing. */
const BROWSER_ARGS = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu"];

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

/** By the page's own clock, from the start of its navigation to the frame after the text is there. */
async function msUntil(page, selector, text) {
  const shownAt = await page.waitForFunction(
    ([selector, text]) =>
      [...document.querySelectorAll(selector)].some(({ textContent }) => textContent.includes(text)) &&
      new Promise((resolve) => requestAnimationFrame(() => resolve(performance.now()))),
    [selector, text],
  );
  return shownAt.jsonValue();
}

/** Each visit is a browser's first, with nothing cached. */
async function visit(browser, { url, key }, path, selector, text) {
  const context = await browser.newContext({ baseURL: url, viewport: { width: 1366, height: 800 } });
  try {
    await context.request.post("/v1/session", { data: { key } });
    const page = await context.newPage();
    await page.goto(path, { waitUntil: "commit" });
    return await msUntil(page, selector, text);
  } finally {
    await context.close();
  }
}

/** The console's page of a run with many attempts, in Chromium. */
export function runPage({ db, rounds, size = 10_000 }) {
  return withBaton(db, async (server) => {
    const id = await endedRun(server, size);
    const { chromium } = await import("playwright-core");
    const executablePath = process.env.CHROMIUM ?? "/usr/bin/chromium";
    const browser = await chromium.launch({ executablePath, args: BROWSER_ARGS });
    const [graph, timeline] = [[], []];
    try {
      for (let round = 0; round <= rounds; round++) {
        graph.push(
          await visit(browser, server, `/runs/${id}`, ".node .badge", `${size.toLocaleString("en")} succeeded`),
        );
        timeline.push(await visit(browser, server, `/runs/${id}?tab=timeline`, ".lane", "item 0"));
      }
    } finally {
      await browser.close();
    }
    // The first round only warms the browser's own files.
    return {
      title: `Opening the page of a run of ${size.toLocaleString("en")} attempts: ${server.name}`,
      figures: [summarize("Graph", "ms", graph.slice(1)), summarize("Timeline", "ms", timeline.slice(1))],
    };
  });
}
