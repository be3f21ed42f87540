import { summarize } from "./summary.js";

/** No name but loopback's resolves, so the browser's own services reach nothing. */
const ARGS = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu"];

/** From the start of the navigation to the frame after the text is there, with nothing cached. */
async function openingMs(browser, { url, key }, [path, selector, text = ""]) {
  const context = await browser.newContext({ baseURL: url, viewport: { width: 1366, height: 800 } });
  try {
    await context.request.post("/v1/session", { data: { key } });
    const page = await context.newPage();
    await page.goto(path, { waitUntil: "commit" });
    // A locator would look less and less often, and add its pauses to the figure.
    const shownAt = await page.waitForFunction(
      ([selector, text]) =>
        [...document.querySelectorAll(selector)].some(({ textContent }) => textContent.includes(text)) &&
        new Promise((resolve) => requestAnimationFrame(() => resolve(performance.now()))),
      [selector, text],
    );
    return await shownAt.jsonValue();
  } finally {
    await context.close();
  }
}

/** Each view is a name, a path, and a selector and text that show that it is there. */
export async function openingTimes(server, views, rounds) {
  const { chromium } = await import("playwright-core");
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium", args: ARGS });
  try {
    // The first visit also loads the browser's own files.
    await openingMs(browser, server, ["/keys", "tbody tr"]);
    const figures = [];
    for (const [name, ...view] of views) {
      const times = [];
      while (times.length < rounds) times.push(await openingMs(browser, server, view));
      figures.push(summarize(name, "ms", times));
    }
    return figures;
  } finally {
    await browser.close();
  }
}
