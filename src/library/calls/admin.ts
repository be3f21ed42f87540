import { moment } from "../../client/moment.ts";
import { readNewest } from "../../client/pages.ts";
import type { AdminCalls } from "../baton.ts";
import type { Connection } from "../connection.ts";
import { rethrow } from "../refusals.ts";
import { inPath } from "./names.ts";

export function adminCalls(connection: Connection): AdminCalls {
  const call = connection.call.bind(connection);
  const the = (kind: string, name: string) => ({ name: inPath(`the ${kind}'s name`, name) });

  return {
    hold: (options = {}) => call("POST /v1/hold", options),
    release: (options = {}) => call("POST /v1/release", options),
    holds: () => call("GET /v1/holds", {}),
    queues: () => call("GET /v1/queues", {}),
    pauseQueue: (name) => call("POST /v1/queues/pause", { name }),
    resumeQueue: (name) => call("POST /v1/queues/resume", { name }),
    locks: () => call("GET /v1/locks", {}),
    breakLock: (name, options) => call("POST /v1/locks/break", { ...options, name }),

    settings: async () =>
      Object.fromEntries((await call("GET /v1/settings", {})).map(({ name, value }) => [name, value])),
    setSetting: async (name, value) => void (await call("PUT /v1/settings/:name", { ...the("setting", name), value })),
    deleteSetting: async (name) => void (await call("DELETE /v1/settings/:name", the("setting", name))),
    secrets: () => call("GET /v1/secrets", {}),
    setSecret: async (name, value) => void (await call("PUT /v1/secrets/:name", { ...the("secret", name), value })),
    deleteSecret: async (name) => void (await call("DELETE /v1/secrets/:name", the("secret", name))),

    keys: () => call("GET /v1/keys", {}),
    createKey: (name, options) => call("POST /v1/keys", { ...options, name }),
    revokeKey: async (name) => void (await call("POST /v1/keys/revoke", { name })),
    consoleLink: () => connection.track(connection.transport.consoleLink),
    audit({ count, before, since, ...filter } = {}) {
      const request = { ...filter, since: moment(since, connection.transport.virtualClock?.now()) };
      return readNewest((page) => call("GET /v1/audit", { ...request, ...page }), count, before).catch(rethrow);
    },

    namespaces: () => call("GET /v1/namespaces", {}),
    createNamespace: (name, options) => call("POST /v1/namespaces", { ...options, name }),
    changeNamespace: async (name, options) =>
      call("PUT /v1/namespaces/:name", { ...options, ...the("namespace", name) }),
    deleteNamespace: async (name) => void (await call("DELETE /v1/namespaces/:name", the("namespace", name))),

    agents: () => call("GET /v1/agents", {}),
    createAgentToken: (options = {}) => call("POST /v1/agents/tokens", options),
    labelAgent: async (name, labels) =>
      void (await call("PUT /v1/agents/:name/labels", { ...the("agent", name), labels })),
    shareAgent: async (name, sharedWith) =>
      void (await call("PUT /v1/agents/:name/namespaces", { ...the("agent", name), sharedWith })),
    removeAgent: async (name) => void (await call("DELETE /v1/agents/:name", the("agent", name))),
  };
}
