import { expect } from "vitest";
import { Keys } from "../../src/access/keys.ts";
import { openApp } from "../support/app.ts";

export const bearer = (key) => ({ authorization: `Bearer ${key}` });

/** A server in this process. `as` makes a key, and gives a function that calls with it. */
export async function openGuarded(options = {}) {
  const server = await openApp(options);
  async function as(name, roles, limits = {}) {
    const { catalog } = server.needs;
    const grant = { name, roles: [roles].flat(), ...limits };
    const key = await catalog.edit((editor) => new Keys(catalog).create(editor, grant, "test"));
    return Object.assign((method, url, body = undefined) => server.request(method, url, body, bearer(key)), { key });
  }
  async function apply(name, source, call = server.request) {
    const { status, body } = await call("POST", "/v1/flows", { file: `${name}.yaml`, source });
    expect(status, body.message).toBe(200);
    return body;
  }
  const start = async (flow, call = server.request, input = {}) =>
    (await call("POST", "/v1/runs", { flow, input })).body;
  const audit = async (query = "") =>
    (await server.request("GET", `/v1/audit?${query}`)).body
      .filter(({ by }) => by !== "test")
      .map(({ by, action, target, detail }) => [by, action, target, detail ?? []].flat().join(" "))
      .reverse();
  return { ...server, as, apply, start, audit };
}

export const workflow = (name, rest = {}) => ({
  name,
  version: 1,
  ownerEmail: "team@example.com",
  tasks: [{ name: "job", taskReferenceName: "job" }],
  ...rest,
});
