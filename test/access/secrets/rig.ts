import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { parseAttemptId } from "../../../src/engine/ids.ts";
import { tempFolder } from "../../support/folder.ts";
import { openGuarded } from "../rig.ts";

export const TOKEN = "Zq7-very/secret+9Xw";
export const PASSWORD = "Hx4kT9wLm2pRv";
export const CREDS = JSON.stringify({ user: "app", password: PASSWORD });
/** Either half of either one. */
export const TRACE = /Zq7|9Xw|Hx4k|m2pRv/;
/** Three letters would turn up by chance among the store's keys. */
const STORED_TRACE = /Zq7-ve|et\+9Xw|Hx4kT9|Lm2pRv/;

/** A server in this process on a file, with these secrets. Give `folder` to open that of an earlier one. */
export async function openWithSecrets(
  secrets = { token: TOKEN, creds: CREDS },
  { folder = tempFolder(), ...options } = {},
) {
  const server = await openGuarded({ db: join(folder, "baton.db"), hasScheduler: true, ...options });
  const { request } = server;
  for (const [name, value] of Object.entries(secrets)) await request("PUT", `/v1/secrets/${name}`, { value });
  const get = async (path) => (await request("GET", path)).body;
  return {
    ...server,
    folder,
    get,
    ended: (id) => get(`/v1/runs/${id}?waitMs=20000`),
    /** Waits for a task. */
    async claim(queue) {
      let tasks = [];
      for (let tries = 0; tries < 6 && tasks.length === 0; tries++)
        tasks = await get(`/api/tasks/poll/batch/${queue}?timeout=5000`);
      expect(tasks).toHaveLength(1);
      return tasks[0];
    },
    report: ({ taskId, workflowInstanceId }, result = {}) =>
      request("POST", "/api/tasks", { taskId, workflowInstanceId, status: "COMPLETED", ...result }),
    /** Looks at every view of every run, and at the store's files, whose log has all that was ever written. */
    async expectNoTrace() {
      const paths = ["runs", "failures", "approvals", "audit", "locks", "queues", "triggers"].map(
        (name) => `/v1/${name}`,
      );
      for (const kind of ["workflow", "tasks"]) paths.push(`/api/${kind}/search`, `/api/${kind}/search-v2`);
      for (const { id } of await get("/v1/runs")) {
        paths.push(...["", "/logs", "/why", "/history", "/data"].map((rest) => `/v1/runs/${id}${rest}`));
        const rests = ["", "/tasks", "/status?includeOutput=true&includeVariables=true"];
        paths.push(...rests.map((rest) => `/api/workflow/${id}${rest}`));
        for (const attempt of (await get(`/v1/runs/${id}`)).attempts)
          paths.push(
            `/v1/runs/${id}/attempts/${parseAttemptId(attempt.id).attempt}`,
            `/api/tasks/${attempt.id}`,
            `/api/tasks/${attempt.id}/log`,
          );
      }
      for (const path of paths) {
        const { status, text } = await request("GET", path);
        expect([path, status < 300, text]).toEqual([path, true, expect.not.stringMatching(TRACE)]);
      }
      const files = readdirSync(folder).filter((name) => name.startsWith("baton.db"));
      expect(files).toContain("baton.db-wal");
      for (const name of files)
        expect(
          new RegExp(`.{0,80}(${STORED_TRACE.source})`).exec(readFileSync(join(folder, name), "latin1"))?.[0],
        ).toBeUndefined();
      expect(server.warnings.join()).not.toMatch(TRACE);
    },
  };
}
