import { expect, test } from "vitest";
import { openConductor } from "./api.ts";

test("timeouts of the largest 64-bit number end in the year 9999", async () => {
  const api = await openConductor();
  const NEVER = "9223372036854775807";
  await api.call("POST", "/metadata/taskdefs", `[{"name":"a","timeoutSeconds":0,"responseTimeoutSeconds":${NEVER}}]`);
  const id = await api.run(["a"]);
  await api.poll("a");
  const { status, text } = await api.server.request("GET", `/v1/runs/${id}/why`);
  expect([status, text]).toEqual([200, expect.stringContaining("deadline 9999-12-31")]);
  expect(await api.server.needs.store.nextTimers(1)).toMatchObject([{ wakeAt: Date.UTC(9999, 11, 31) }]);
});
