// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are Conductor's expressions
import { expect } from "vitest";
import type { Site, Story } from "../site.ts";
import { completed, task } from "./workflows.ts";

const bearer = (key: string) => ({ authorization: `Bearer ${key}` });
const newKey = async (site: Site, grant: object) => (await site.post("/v1/keys", grant)).key;

export const ACCESS: Record<string, Story> = {
  async "keys, tokens and sign-ins allow what they allowed"(site) {
    const limited = await newKey(site, { name: "ci", roles: ["operator"], flows: ["keyed"], expiresInMs: 864e5 });
    const revoked = await newKey(site, { name: "gone", roles: ["viewer"] });
    await site.post("/v1/keys/revoke", { name: "gone" });
    const { token } = await site.post("/api/token", { keyId: "any", keySecret: limited });
    const signedIn = await site.fetch("/v1/session", {}, JSON.stringify({ key: limited }));
    const cookie = signedIn.headers.get("set-cookie").split(";")[0];
    return async () => {
      const statusOf = async (path: string, headers) => (await site.fetch(path, headers)).status;
      expect({
        own: await statusOf("/v1/flows/keyed", bearer(limited)),
        other: await statusOf("/v1/flows/ended", bearer(limited)),
        admin: await statusOf("/v1/keys", bearer(limited)),
        token: await statusOf("/api/version", { "x-authorization": token }),
        cookie: await statusOf("/v1/session", { cookie }),
        revoked: await statusOf("/v1/runs", bearer(revoked)),
      }).toEqual({ own: 200, other: 403, admin: 403, token: 200, cookie: 200, revoked: 401 });
    };
  },

  async "a flow's tasks that were waiting get their secrets, which stay masked"(site) {
    await site.call("PUT", "/v1/secrets/api_token", { value: "tok-4711-é" });
    const run = await site.start(
      "discreet",
      `
inputs: { user: { default: ann } }
tasks:
  before: { run: 'echo "before $T"', env: { T: "\${{ secrets.api_token }}" } }
  hand: { worker: { queue: discreet, input: { login: "\${{ inputs.user + ':' + secrets.api_token }}" } } }
  after: { run: 'test "$T" = tok-4711-é && echo "after $T"', env: { T: "\${{ secrets.api_token }}" } }`,
    );
    await run.reached("hand", "queued");
    return async () => {
      expect(await site.work("discreet", { echo: "tok-4711-é" })).toEqual({ login: "ann:tok-4711-é" });
      const ended = await run.ended();
      expect(ended.status).toBe("succeeded");
      expect(JSON.stringify(ended)).not.toContain("tok-4711");
      expect(await run.log()).toBe("before ***\nafter ***\n");
    };
  },

  async "a workflow's task gets its secret, and nobody without a key sees the run"(site) {
    await site.call("PUT", "/v1/secrets/creds", { value: '{"password":"hunter2-hunter2"}' });
    const tasks = [task("log_in", "SIMPLE", { password: "${workflow.secrets.creds.password}" })];
    const run = await site.startWorkflow({ name: "guarded", tasks });
    return async () => {
      expect((await site.fetch(`/api/workflow/${run.id}`, {})).status).toBe(401);
      expect(await site.work("log_in", { echo: "hunter2-hunter2" })).toEqual({ password: "hunter2-hunter2" });
      expect(JSON.stringify(await completed(site, run))).not.toContain("hunter2");
    };
  },
};

/** These need a server that has `--approve-definitions`. */
export const SUBMISSIONS: Record<string, Story> = {
  async "submitted definitions can be approved or rejected"(site) {
    const reviewer = await newKey(site, { name: "reviewer", roles: ["author"] });
    await site.save("proposed", "tasks: { t: { script: return 1 } }");
    await site.call("PUT", "/api/metadata/workflow", [{ name: "suggested", tasks: [task("t", "NOOP")] }]);
    const waiting = await site.get("/v1/submissions");
    expect(waiting).toHaveLength(2);
    await site.save("unwanted", "tasks: { t: { script: return 2 } }");
    const unwanted = (await site.get("/v1/submissions")).find(({ name }) => name === "unwanted");
    return async () => {
      expect((await site.fetch(`/v1/submissions/${unwanted.id}/reject`, bearer(reviewer), "{}")).status).toBe(200);
      for (const { id } of waiting)
        expect((await site.fetch(`/v1/submissions/${id}/approve`, bearer(reviewer), "{}")).status).toBe(200);
      expect(await site.get("/v1/submissions")).toEqual([]);
      expect(await (await site.start("proposed")).ended()).toMatchObject({ status: "succeeded" });
      await completed(site, { id: await site.post("/api/workflow", { name: "suggested" }) });
    };
  },
};
