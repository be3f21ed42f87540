import { expect, test } from "vitest";
import { startMock } from "../conductor/http-mock.ts";
import { openApp } from "../support/app.ts";

const busy = (value: string) => startMock(({ response }) => response.writeHead(429, { "retry-after": value }).end());

async function secondDelayMs(runtime, id: string): Promise<number> {
  let delayMs: number;
  await runtime.until(id, (run) => {
    delayMs = run.attempt(2)?.delayMs;
    return delayMs !== undefined;
  });
  return delayMs;
}

test.each([
  ["120", "", 120_000],
  ["120", "delay: 5m", 300_000],
  ["120", "delay: 1s, max_delay: 1m", 60_000],
  ["7200", "max_delay: 1d", 7_200_000],
  ["9".repeat(400), "", 3_600_000],
  ["Fri, 01 Jan 2100 00:00:00 GMT", "", 3_600_000],
  ["later", "delay: 1m", 60_000],
])("a flow's retry heeds Retry-After, case %#", async (value, setting, expected) => {
  const [{ request, runtime }, { url }] = [await openApp(), await busy(value)];
  const source = `tasks: { a: { http: "${url}", retry: { attempts: 2, ${setting} } } }`;
  await request("POST", "/v1/flows", { file: "f.yaml", source });
  const { body } = await request("POST", "/v1/runs", { flow: "f" });
  expect(await secondDelayMs(runtime, body.id)).toBe(expected);
});

test("under a form's content type, a flow's scalars are sent as they were typed", async () => {
  const [{ request }, mock] = [await openApp(), await busy("1")];
  const http = `{ url: "${mock.url}", headers: { content-type: application/x-www-form-urlencoded }, body: { zip: 01234, n: [1.10, "\${{ 1 + 1 }}"] } }`;
  await request("POST", "/v1/flows", { file: "f.yaml", source: `tasks: { a: { http: ${http} } }` });
  await request("POST", "/v1/runs", { flow: "f" });
  expect(String((await mock.request(1)).body)).toBe("zip=01234&n=1.10&n=2");
});
