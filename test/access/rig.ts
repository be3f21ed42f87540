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
  /** Makes a namespace, and gives a function that calls with the key of its admin. That has an `as` for more keys. */
  async function team(namespace, allowServer = false) {
    const made = await server.request("POST", "/v1/namespaces", { name: namespace, allowServer });
    expect(made.status, made.text).toBe(201);
    async function member(name, roles) {
      const headers = { ...bearer(server.key), "baton-namespace": namespace };
      const { key } = (await server.request("POST", "/v1/keys", { name, roles: [roles].flat() }, headers)).body;
      const call = (method, url, body = undefined, more = {}) =>
        server.request(method, url, body, { ...bearer(key), ...more });
      return Object.assign(call, { key, as: member });
    }
    return member("lead", "admin");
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
  return { ...server, as, team, apply, start, audit };
}

export const workflow = (name, rest = {}) => ({
  name,
  version: 1,
  ownerEmail: "team@example.com",
  tasks: [{ name: "job", taskReferenceName: "job" }],
  ...rest,
});
