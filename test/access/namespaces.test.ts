import { expect, test } from "vitest";
import { bearer, openGuarded } from "./rig.ts";

const within = (namespace) => ({ "baton-namespace": namespace });
const namesOf = ({ body }) => body.map(({ name }) => name);

test("a key acts in its own namespace, and an admin of default in all", async () => {
  const { team, request, key, as } = await openGuarded();
  const [red] = [await team("red"), await team("blue")];
  const author = await as("lead", "author");
  expect((await red("GET", "/v1/session")).body).toMatchObject({ name: "lead", namespace: "red", roles: ["admin"] });
  expect((await author("GET", "/v1/session")).body).not.toHaveProperty("namespace");
  expect(namesOf(await request("GET", "/v1/namespaces"))).toEqual(["default", "blue", "red"]);
  expect(namesOf(await red("GET", "/v1/namespaces"))).toEqual(["red"]);
  expect(namesOf(await author("GET", "/v1/namespaces"))).toEqual(["default"]);

  await red.as("only-red", "viewer");
  expect(namesOf(await red("GET", "/v1/keys", undefined, within("red")))).toEqual(["lead", "only-red"]);
  expect(namesOf(await request("GET", "/v1/keys?namespace=red"))).toEqual(["lead", "only-red"]);
  expect(namesOf(await request("GET", "/v1/keys", undefined, { ...bearer(key), ...within("blue") }))).toEqual(["lead"]);
  expect((await request("GET", "/v1/keys?namespace=green")).status).toBe(404);
});

test("a namespace that the caller may not use gets the answer of one that is not there", async () => {
  const { team, request, as } = await openGuarded();
  const [red] = [await team("red"), await team("blue")];
  for (const { key } of [red, await as("writer", "author")]) {
    const ask = (name) => request("GET", "/v1/runs", undefined, { ...bearer(key), ...within(name) });
    expect(await ask("blue")).toMatchObject({ status: 403 });
    for (const name of ["green", "constructor", "../blue"]) expect(await ask(name)).toEqual(await ask("blue"));
  }
  expect((await red("GET", "/v1/runs", undefined, within("default"))).status).toBe(403);
});

test("only an admin of default manages namespaces, and bad names are refused", async () => {
  const { team, request } = await openGuarded();
  const red = await team("red");
  expect((await red("POST", "/v1/namespaces", { name: "mine" })).status).toBe(403);
  expect((await red("PUT", "/v1/namespaces/red", { allowServer: true })).status).toBe(403);
  for (const name of ["", "Red", "a/b", "a b", "-a", "é", "a\n", "x".repeat(33)])
    expect((await request("POST", "/v1/namespaces", { name })).status, name).toBe(400);
  for (const name of ["red", "default"]) expect((await request("POST", "/v1/namespaces", { name })).status).toBe(409);
  expect((await request("PUT", "/v1/namespaces/default", { allowServer: false })).status).toBe(400);
  for (const allowServer of [true, false]) {
    await request("PUT", "/v1/namespaces/red", { allowServer });
    expect((await red("GET", "/v1/namespaces")).body).toMatchObject([{ name: "red", allowServer }]);
  }
});
