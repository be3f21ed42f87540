import { expect, test } from "vitest";
import { openApp } from "../support/app.ts";

test("calls of routes that Baton lacks are counted by path and client, logged once, and bounded", async () => {
  const { request, warnings } = await openApp();
  const series = async () => (await request("GET", "/metrics")).text.match(/^baton_unknown_calls_total.*/gm);
  for (let n = 0; n < 2; n++)
    await request("POST", `/api/tasks/${crypto.randomUUID()}/ack?workerid=${n}`, undefined, {
      "user-agent": "okhttp/4",
    });
  await request("GET", "/api/metadata/taskdefs/unknown");
  expect(await series()).toEqual([
    'baton_unknown_calls_total{method="POST",path="/api/tasks/:id/ack",client="127.0.0.1 okhttp/4"} 2',
  ]);
  expect(warnings).toEqual([expect.stringContaining("okhttp/4 called POST /api/tasks/:id/ack")]);

  for (let n = 0; n < 502; n++) await request("GET", `/api/route${n}`);
  expect([(await series()).length, warnings.length]).toEqual([501, 500]);
  expect(await series()).toContain('baton_unknown_calls_total{method="",path="",client=""} 3');
});
