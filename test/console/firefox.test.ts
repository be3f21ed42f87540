import { once } from "node:events";
import { createServer } from "node:net";
import puppeteer from "puppeteer-core";
import { expect, onTestFinished, test } from "vitest";
import { startServer } from "../support/server.ts";
import { findProgram, LAPTOP, TEST_TIMEOUT_MS } from "./browser.ts";
import { startFlow, work } from "./runs.ts";

const FIREFOX = process.env.FIREFOX ?? findProgram("firefox-esr", "firefox");
const SHIP = "tasks:\n  build: { worker: build }\n  sign: { approval: Ship it? }\n";

/** Playwright drives only its own build of Firefox, and Puppeteer the stock one. */
async function openFirefox() {
  // Firefox sends all but loopback to its proxy, names included. This one hangs up, so its own services reach nothing.
  const proxy = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  onTestFinished(() => void proxy.close());
  const extraPrefsFirefox = {
    "network.proxy.type": 1,
    "network.proxy.http": "127.0.0.1",
    "network.proxy.http_port": proxy.address().port,
    "network.proxy.ssl": "127.0.0.1",
    "network.proxy.ssl_port": proxy.address().port,
    "network.proxy.failover_direct": false,
    "network.proxy.allow_bypass": false,
    "network.dns.disabled": true,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": false,
    "network.connectivity-service.enabled": false,
  };
  const browser = await puppeteer.launch({
    browser: "firefox",
    executablePath: FIREFOX,
    extraPrefsFirefox,
    defaultViewport: LAPTOP,
    timeout: 90_000,
  });
  onTestFinished(() => browser.close());
  return browser.newPage();
}

test.skipIf(!FIREFOX && !process.env.CI)(
  "Firefox signs in, follows a run, approves, saves a flow, and shows every page",
  { timeout: TEST_TIMEOUT_MS },
  async () => {
    const [server, page] = await Promise.all([startServer(), openFirefox()]);
    const errors = [];
    page.on("pageerror", (error) => errors.push(String(error)));
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    const see = (selector, text) => page.waitForSelector(`${selector}::-p-text(${JSON.stringify(text)})`);
    const node = (label) => page.waitForSelector(`.react-flow__node[aria-label="${label}"]`, { visible: true });
    const id = await startFlow(server, "ship", SHIP);

    await page.goto(`${server.url}/runs/${id}`);
    await page.locator("[name=key]").fill(server.key);
    await page.keyboard.press("Enter");
    await node("build, worker, queued");
    await work(server, "build");
    await node("sign, approval, running");
    await page.locator("button.primary::-p-text(Approve)").click();
    await node("sign, approval, succeeded");

    await page.goto(`${server.url}/designer/ship`);
    await page.locator(".cm-line:last-child").click();
    await page.keyboard.type("description: Ships it");
    await page.keyboard.down("Control");
    await page.keyboard.press("s");
    await page.keyboard.up("Control");
    await see("", "Saved as version 2");
    expect((await server.request("GET", "/v1/flows/ship")).body.source).toBe(`${SHIP}description: Ships it`);

    for (const name of ["Overview", "Runs", "Flows", "Approvals", "Queues", "Agents", "Keys", "Secrets", "Audit"]) {
      await page.locator(`.side nav a::-p-text(${name})`).click();
      await see("h1", name);
      await page.waitForSelector("[aria-busy=true]", { hidden: true });
      expect(await page.$$eval("[role=alert]", (all) => all.map((alert) => alert.textContent)), name).toEqual([]);
      expect(await page.evaluate("document.documentElement.scrollWidth"), name).toBeLessThanOrEqual(LAPTOP.width);
    }
    expect(errors).toEqual([]);
  },
);
