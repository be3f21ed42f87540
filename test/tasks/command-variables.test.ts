import { expect, test } from "vitest";
import { MANUAL } from "../flow/examples.ts";
import { baton } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";

test("the variables that a command gets are those in the manual", async () => {
  const cwd = tempFolder({
    "f.yaml": "tasks: { t: { run: env | grep ^BATON_, parse: lines, env: { BATON_RUN_ID: mine } } }",
  });
  const { stdout } = await baton(["run", "f.yaml", "--json"], { cwd, env: { BATON_SQL_SHOP: "private" } });
  const { id, attempts } = JSON.parse(stdout);
  const variables = Object.fromEntries(attempts[0].output.map((line) => line.split("=")));
  expect(Object.keys(variables).sort()).toEqual(MANUAL.match(/(?<=^\| `)BATON_\w+(?=` \|)/gm).sort());
  expect(variables).toMatchObject({ BATON_RUN_ID: id, BATON_ATTEMPT_ID: attempts[0].id });
});
