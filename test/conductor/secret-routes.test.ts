import { expect, test } from "vitest";
import { openGuarded } from "../access/rig.ts";

test("a secret is one and the same under /api and /v1, and each change is in the audit", async () => {
  const { request, audit } = await openGuarded();
  const exists = async (name) => (await request("GET", `/api/secrets/${name}/exists`)).text;
  expect(await request("PUT", "/api/secrets/api-key", "hunter2-hunter2")).toMatchObject({ status: 200, text: "" });
  expect((await request("GET", "/v1/secrets")).body).toMatchObject([{ name: "API_KEY", setBy: "admin" }]);
  expect([await exists("API_KEY"), await exists("other")]).toEqual(["true", "false"]);
  const remove = async () => (await request("DELETE", "/api/secrets/api_key")).status;
  expect([await remove(), await exists("api-key"), await remove()]).toEqual([200, "false", 404]);
  expect(await audit()).toEqual(["admin secret.set API_KEY", "admin secret.delete API_KEY"]);
});

test("a secret is listed as it was first written, whoever replaces its value", async () => {
  const { request } = await openGuarded();
  await request("PUT", "/api/secrets/db-Password", "the-first-value");
  await request("PUT", "/v1/secrets/DB_PASSWORD", { value: "the-second-value" });
  for (const method of ["GET", "POST"]) expect((await request(method, "/api/secrets")).body).toEqual(["db-Password"]);
});

test.each([
  ["text/plain", '"as it is\\n"', '"as it is\\n"'],
  ["application/x-www-form-urlencoded", "a=b&c=%20", "a=b&c=%20"],
  ["application/json", '"a\\nb"', "a\nb"],
  ["application/json", '{"n": 1.0}', '{"n": 1.0}'],
  ["application/json", "not\\nJSON", "not\\nJSON"],
])("from a client that is no SDK, %s %s is stored as %j", async (type, body, value) => {
  const { request, needs, key } = await openGuarded();
  await request("PUT", "/api/secrets/s", body, { "x-authorization": key, "content-type": type });
  expect(needs.secrets.get("s")).toBe(value);
});

test.each([
  ["a.b", "value", /name/],
  ["s", "", /blank/],
  ["s", '" "', /blank/],
  ["s", "x".repeat(65_537), /64 KiB/],
])("the secret %s with a bad name or value is refused, and the old value stays", async (name, body, words) => {
  const { request, needs } = await openGuarded();
  await request("PUT", "/api/secrets/s", "the-old-value");
  expect((await request("PUT", `/api/secrets/${name}`, body)).body).toMatchObject({
    status: 400,
    message: expect.stringMatching(words),
  });
  expect(needs.secrets.get("s")).toBe("the-old-value");
});
