import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { describeModel } from "../support/model.ts";
import { pathOf, serveJob } from "./job.ts";

describeModel(({ chat }) => {
  test("a failed run's log is sorted, and the run is left alone until a person agrees", async () => {
    const { baton, server, cwd, get, ended } = await serveJob("triage");
    const settings = { model_url: chat, model: "small", baton_url: server.url };
    for (const [name, value] of Object.entries(settings)) await baton("settings", "set", name, value);
    const key = await baton("keys", "create", "triage", "--role", "operator", "--flow", "sync");
    await server.request("PUT", "/v1/secrets/triage_key", { value: key });

    const failed = await baton("start", "sync", "--input", `when=${join(cwd, "up")}`);
    const asking = await vi.waitUntil(
      async () => {
        const [run] = await get("/v1/runs?flow=triage");
        const whole = run && (await get(`/v1/runs/${run.id}`));
        expect(whole?.error ?? null).toBeNull();
        return whole?.attempts.at(-1)?.task === "ask" && whole;
      },
      { timeout: 200_000, interval: 250 },
    );
    const { input, output } = await get(`/v1/runs/${asking.id}/attempts/2`);
    expect(JSON.stringify(input)).toContain("connection refused");
    expect(output.value).toEqual({ cause: expect.any(String), temporary: expect.any(Boolean) });
    expect(await baton("approvals")).toContain("triage");
    expect(await get(`/v1/runs/${failed}`)).toMatchObject({ status: "failed", acknowledged: null });

    writeFileSync(join(cwd, "up"), "");
    await baton("approve", asking.id);
    // So small a model may give either advice.
    const [last, after] = output.value.temporary
      ? ["retry", { status: "succeeded" }]
      : ["acknowledge", { status: "failed", acknowledged: { by: expect.stringContaining("triage") } }];
    expect(pathOf(await ended(asking.id))).toBe(`log sort ask ${last}`);
    expect(await ended(failed)).toMatchObject(after);
  });
});
