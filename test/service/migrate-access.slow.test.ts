import { expect, test } from "vitest";
import { connect } from "../../src/library/index.ts";
import { startServer } from "../support/server.ts";

test("an operator cannot go round an approval by way of an earlier version, and an admin can go back", async () => {
  const server = await startServer();
  const apply = (tasks) => server.request("POST", "/v1/flows", { file: "f.yaml", source: `tasks: { ${tasks} }` });
  const as = async (role) =>
    connect({
      url: server.url,
      key: (await server.request("POST", "/v1/keys", { name: `an-${role}`, roles: [role] })).body.key,
    });
  const [operator, admin] = [await as("operator"), await as("admin")];
  await apply("wait: { signal: go }");
  await apply("wait: { signal: go }, ok: { approval: Go? }");
  const { id } = await operator.start("f");
  await expect(operator.migrate(id, { to: 1 })).rejects.toThrow(/only an admin/);
  await apply("paid: { signal: go }, ok: { approval: Go? }");
  const planned = await operator.migrateMatching({ flow: "f" }, { map: { wait: "paid" }, dryRun: true });
  expect(planned.runs).toEqual([{ id, refused: null, from: 2, to: 3, moves: true }]);
  expect(await operator.migrate(id, { to: 3, map: { wait: "paid" } })).toMatchObject({ version: 3 });
  expect(await admin.migrate(id, { to: 1, map: { paid: "wait" } })).toMatchObject({ version: 1 });
});
