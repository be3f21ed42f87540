import { expect, test, vi } from "vitest";
import { describeDatabases, newDatabase, queryAt } from "../support/databases.ts";
import { bearer, openGuarded, workflow } from "./rig.ts";

/** Their clocks stand still, so no heartbeat tells one what the other has done. */
async function twoServers(database) {
  const db = await newDatabase(database);
  const [one, two] = [await openGuarded({ db }), await openGuarded({ db })];
  const { key } = await one.as("ada", "operator");
  return { db, one, two, key, wholeReads: vi.spyOn(two.needs.store, "readCatalog") };
}

async function signIn({ app }, payload) {
  const { statusCode, cookies } = await app.inject({ method: "POST", url: "/v1/session", payload });
  return statusCode === 200 ? { cookie: `baton_session=${cookies[0].value}` } : statusCode;
}

const statusOn = async (server, headers) => (await server.request("GET", "/v1/session", undefined, headers)).status;

describeDatabases(["PostgreSQL", "MySQL", "MariaDB"], (database) => {
  test("sign-ins, links, sign-outs and revocations hold on both at once, and neither reads the whole catalog", async () => {
    const { one, two, key, wholeReads } = await twoServers(database);
    const byKey = await signIn(one, { key });
    expect(await statusOn(two, byKey)).toBe(200);

    const ticket = (await one.request("POST", "/v1/session/links", undefined, bearer(key))).body.url.split("#")[1];
    const byLink = await signIn(two, { ticket });
    expect(await statusOn(one, byLink)).toBe(200);
    expect(await signIn(one, { ticket })).toBe(401);

    await one.request("DELETE", "/v1/session", undefined, byKey);
    expect([await statusOn(two, byKey), await statusOn(two, byLink)]).toEqual([401, 200]);

    await one.request("POST", "/v1/keys/revoke", { name: "ada" });
    expect(await statusOn(two, byLink)).toBe(401);
    expect(wholeReads).not.toHaveBeenCalled();
  });

  test("a server reads the whole catalog only if some edits are no longer on record", async () => {
    const { db, one, two, wholeReads } = await twoServers(database);
    const names = async () => (await two.request("GET", "/api/metadata/workflow/names")).body;
    await one.request("PUT", "/api/metadata/workflow", [workflow("a"), workflow("b")]);
    await one.needs.catalog.edit(() => {});
    await one.request("DELETE", "/api/metadata/workflow/a/1");
    expect(await names()).toEqual(["b"]);
    expect(wholeReads).not.toHaveBeenCalled();

    await one.request("DELETE", "/api/metadata/workflow/b/1");
    await queryAt(db, "DELETE FROM catalog_edits");
    await one.request("POST", "/api/metadata/workflow", workflow("c"));
    expect(await names()).toEqual(["c"]);
    expect(wholeReads).toHaveBeenCalledOnce();
  });
});
