import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";
import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished } from "vitest";
import { startServer } from "../support/server.ts";

const AXE = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");
const CHROMIUM = process.env.CHROMIUM ?? findProgram("chromium", "chromium-browser", "google-chrome");
export const LAPTOP = { width: 1366, height: 800 };
export const PHONE = { width: 390, height: 780 };
/** The browser logs every answer that is not 2xx, and a refusal is no fault of the page. */
const REFUSAL = /^Failed to load resource: the server responded with a status of 4\d\d/;
/** A test has many steps, each with a limit of its own, and a busy machine slows them all. */
export const TEST_TIMEOUT_MS = 180_000;

let browser: Browser;

export function findProgram(...names: string[]) {
  return process.env.PATH.split(delimiter)
    .flatMap((folder) => names.map((name) => join(folder, name)))
    .find(existsSync);
}

/** A suite in a real browser. Without one it is skipped, except in CI. */
export function describeConsole(name: string, suite: () => void) {
  describe.skipIf(!CHROMIUM && !process.env.CI)(name, { timeout: TEST_TIMEOUT_MS }, () => {
    beforeAll(async () => {
      // No name but loopback's resolves, so the browser's own services reach nothing.
      const args = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu"];
      browser = await chromium.launch({ executablePath: CHROMIUM, args });
    });
    afterAll(() => browser?.close());
    suite();
  });
}

/**
 * A page on a real server, signed in unless `key` is null. An error in the browser's console fails the test, and so does a
 * request that is neither for that server nor for `alsoAt`.
 */
export async function openConsole({ server: given = undefined, key = undefined, alsoAt = undefined, ...options } = {}) {
  const server = given ?? (await startServer(options));
  const context = await browser.newContext({
    baseURL: server.url,
    viewport: LAPTOP,
    reducedMotion: "reduce",
    ignoreHTTPSErrors: true,
  });
  context.setDefaultTimeout(20_000);
  if (key !== null) await context.request.post("/v1/session", { data: { key: key ?? server.key } });
  const page = await context.newPage();
  const [errors, excused] = [[], [REFUSAL]];
  page.on(
    "console",
    (message) => message.type() === "error" && errors.push(`${message.text()} ${message.location().url}`),
  );
  page.on("pageerror", (error) => errors.push(String(error)));
  page.on(
    "request",
    (request) =>
      /^(data:|blob:)/.test(request.url()) ||
      [server.url, alsoAt].includes(new URL(request.url()).origin) ||
      errors.push(request.url()),
  );
  onTestFinished(async () => {
    await context.close();
    expect(errors.filter((text) => !excused.some((pattern) => pattern.test(text)))).toEqual([]);
  });

  return {
    server,
    page,
    /** For a test that stops the server. A proxy answers 502, and a restarted server 503 as it stops before the page closes. */
    expectOutage: () => excused.push(/^Failed to load resource: (net::ERR_|.* status of 50[23])/),

    /**
     * Checks the page as it stands, light and dark, on a laptop and a phone: no serious finding of axe, and no sideways
     * scrolling. With SCREENSHOTS set to a folder, it also saves the four pictures there.
     */
    async inspect(name: string) {
      await page.locator("[aria-busy=true]").first().waitFor({ state: "detached" });
      await page.evaluate(AXE);
      const folder = process.env.SCREENSHOTS;
      if (folder) mkdirSync(folder, { recursive: true });
      for (const [size, colorScheme, isChecked] of [
        [PHONE, "light", false],
        [PHONE, "dark", true],
        [LAPTOP, "dark", false],
        [LAPTOP, "light", true],
      ]) {
        if (!isChecked && !folder) continue;
        const view = `${name}-${size === PHONE ? "phone" : "laptop"}-${colorScheme}`;
        await Promise.all([page.setViewportSize(size), page.emulateMedia({ colorScheme })]);
        await page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))");
        if (folder) await page.screenshot({ path: join(folder, `${view}.png`), fullPage: true });
        if (!isChecked) continue;
        const { violations } = await page.evaluate('axe.run({ resultTypes: ["violations"] })');
        const serious = violations
          .filter(({ impact }) => ["serious", "critical"].includes(impact))
          .map(
            ({ id, nodes }) =>
              `${id}: ${nodes.map(({ html, failureSummary }) => `${html} ${failureSummary}`).join("\n")}`,
          );
        expect(serious, view).toEqual([]);
        expect(await page.evaluate("document.documentElement.scrollWidth"), view).toBeLessThanOrEqual(size.width);
      }
    },
  };
}
