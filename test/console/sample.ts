import { expect } from "vitest";

/** It would show as an image, and be refused by the page's policy, if it were ever taken for markup. */
export const MARKUP = '<img src=x onerror="alert(1)"> 100%25';

/** Short ways to give a real server something to show. */
export function filler(server) {
  async function send(method, path, body = undefined) {
    const answer = await server.request(method, path, body);
    expect(answer.status, answer.text).toBeLessThan(300);
    return answer.body;
  }
  return {
    send,
    apply: (flows: Record<string, string>) =>
      send(
        "POST",
        "/v1/flows",
        Object.entries(flows).map(([name, source]) => ({ file: `${name}.yaml`, source })),
      ),
    start: async (flow, input = {}) => (await send("POST", "/v1/runs", { flow, input })).id,
    /** Makes the page's session that of a new key with this role. */
    async become(page, role) {
      const { key } = await send("POST", "/v1/keys", { name: role, roles: [role] });
      await page.request.post("/v1/session", { data: { key } });
    },
  };
}
