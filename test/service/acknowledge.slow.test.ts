import { expect, test } from "vitest";
import { openGuarded } from "../access/rig.ts";
import { describeDatabases, describeStores, newDatabase, type StoreName } from "../support/databases.ts";

describeStores(acknowledgingOn);
describeDatabases(["MariaDB"], acknowledgingOn);

function acknowledgingOn(store: StoreName) {
  test("an acknowledged failure needs no attention, until a retry fails again", async () => {
    const { apply, start, request, as, audit } = await openGuarded({
      db: store === "SQLite" ? undefined : await newDatabase(store),
    });
    await apply("bad", "tasks: { stop: { fail: No } }");
    await apply("waits", "tasks: { go: { signal: go } }");
    const [{ id }, other, going] = [await start("bad"), await start("bad"), await start("waits")];
    const get = async (path) => (await request("GET", `/v1/${path}`)).body;
    const post = (path, body = {}, call = request) => call("POST", `/v1/runs/${path}`, body);

    expect((await post(`${going.id}/acknowledge`)).status).toBe(409);
    expect((await post(`${id}/acknowledge`, { endedAt: "2000-01-01T00:00:00.000Z" })).status).toBe(409);
    const { acknowledged } = (await post(`${id}/acknowledge`, {}, await as("ops", "operator"))).body;
    expect(acknowledged).toEqual({ by: "ops", at: "2030-01-01T00:00:00.000Z" });
    expect((await post(`${id}/acknowledge`)).body.acknowledged).toEqual(acknowledged);
    expect((await audit()).filter((line) => line.includes("acknowledge"))).toEqual(["ops run.acknowledge bad"]);
    expect((await get(`runs/${id}/history`)).at(-1)).toMatchObject({ by: "ops", action: "acknowledged" });
    expect(await get("failures")).toMatchObject({ total: 1, groups: [{ run: other.id }] });
    expect(await get("runs?acknowledged=true")).toMatchObject([{ id, status: "failed" }]);

    expect((await post(`${id}/retry`)).body).toMatchObject({ status: "failed", acknowledged: null });
    expect((await get("failures")).total).toBe(2);

    expect((await post("acknowledge")).status).toBe(400);
    expect(
      (await post("acknowledge", { flow: "bad" }, await as("few", "operator", { flows: ["waits"] }))).body.total,
    ).toBe(0);
    expect((await post("acknowledge", { flow: "bad", dryRun: true })).body.total).toBe(2);
    expect((await post("acknowledge", { flow: "bad" })).body.total).toBe(2);
    expect((await post("acknowledge", { flow: "bad" })).body.total).toBe(0);
    expect([(await get("failures")).total, (await get("failures?acknowledged=true")).total]).toEqual([0, 2]);
  });
}
