import { expect, test } from "vitest";
import { describeConsole, openConsole } from "./browser.ts";
import { startFlow } from "./runs.ts";

const SHIP = `
inputs: { commit: { type: string } }
tasks:
  sign_off:
    timeout: 4h
    approval:
      prompt: Ship \${{ inputs.commit }}?
      fields:
        percent: { type: integer, description: How much traffic it gets }
        region: { choices: [eu, us], default: eu }
        notify: { type: boolean, default: false, description: Tell the customers }
        banner: { type: string, default: New }
        notes: { type: string, default: "One\\nTwo" }
`;

describeConsole("the approvals inbox", () => {
  test("approves with fields and rejects without, in place", async () => {
    const { server, page, inspect } = await openConsole();
    const first = await startFlow(server, "ship", SHIP, { commit: "4f2a9c1" });
    const second = await startFlow(server, "ship", SHIP, { commit: "<b>bold</b>" });
    await page.goto("/approvals");
    const request = page.getByRole("article", { name: "Ship 4f2a9c1?" });
    await request.getByLabel("percent").fill("25");
    await request.getByLabel("region").selectOption("us");
    await request.getByLabel("notify").selectOption("true");
    await request.getByLabel("banner").clear();
    await request.getByLabel("Comment").fill("Go");
    await inspect("approvals");
    await request.getByRole("button", { name: "Approve" }).press("Enter");
    await request.getByText("You approved this.").waitFor();
    await page.getByText("Ship <b>bold</b>?").waitFor();
    await page.getByRole("button", { name: "Reject" }).click();
    await page.getByText("You rejected this.").waitFor();
    await page.reload();
    await page.getByText("No task waits for approval").waitFor();
    await inspect("approvals-empty");

    const outputOf = async (id) => (await server.request("GET", `/v1/runs/${id}`)).body.attempts[0].output;
    const fields = { percent: 25, region: "us", notify: true, banner: "", notes: "One\nTwo" };
    expect(await outputOf(first)).toEqual({ approved: true, by: "admin", comment: "Go", fields });
    expect(await outputOf(second)).toMatchObject({ approved: false, comment: null });
  });

  test("a second person approves a definition, having seen its text", async () => {
    const { server, page, inspect } = await openConsole({ args: ["--approve-definitions"] });
    const { key } = (await server.request("POST", "/v1/keys", { name: "writer", roles: ["author"] })).body;
    const body = JSON.stringify({ file: "greet.yaml", source: "tasks:\n  hi: { run: echo hello }\n" });
    await fetch(`${server.url}/v1/flows`, { method: "POST", headers: { authorization: `Bearer ${key}` }, body });
    await page.goto("/approvals");
    const request = page.getByRole("article", { name: "greet" });
    await request.getByText("echo hello").waitFor();
    await inspect("approvals-definition");
    await request.getByRole("button", { name: "Approve" }).click();
    await request.getByText("You approved this.").waitFor();
    expect((await server.request("GET", "/v1/flows/greet")).body.version).toBe(1);
  });
});
