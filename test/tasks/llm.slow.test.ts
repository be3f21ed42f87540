import { readFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { openTest } from "../../src/library/index.ts";
import { llmExecutor } from "../../src/tasks/llm/executor.ts";
import { baton } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";
import { describeModel } from "../support/model.ts";
import { completion, startProvider } from "../support/provider.ts";
import { startServer } from "../support/server.ts";
import { start } from "./context.ts";

const KEY = "sk-proj-4f9a8b7c6d5e4f3a2b1c";
const SCHEMA = "{ type: object, properties: { id: { type: integer } }, required: [id] }";
const flowOf = (url, more = "") => `
tasks:
  ask: { llm: { url: "${url}", key: "\${{ secrets.KEY }}", model: m, prompt: Which?, schema: ${SCHEMA} }, ${more} }
outputs: { value: "\${{ tasks.ask.output.value }}" }`;

async function serve(source) {
  const server = await startServer({ env: { BATON_SECRET_KEY: KEY } });
  await server.request("POST", "/v1/deploys", { flows: [{ file: "f.yaml", source }] });
  const { id } = (await server.request("POST", "/v1/runs", { flow: "f" })).body;
  const ended = () =>
    vi.waitFor(async () => {
      const answer = await server.request("GET", `/v1/runs/${id}`);
      expect(answer.body.endedAt).not.toBeNull();
      return answer;
    }, 20_000);
  return { server, id, ended };
}

test("every attempt's tokens count, and a failed one shows what was said", async () => {
  const limited = { status: 429, headers: { "retry-after": "0.3" }, body: { error: { message: `Slow, ${KEY}` } } };
  const good = '{"id":12345678901234567890,"note":"${{ secrets.KEY }}"}';
  const { url, requests } = await startProvider(limited, completion('{"id":"x"}'), completion(good));
  const { server, id, ended } = await serve(flowOf(url, "retry: { attempts: 3, if: tasks.ask.output.status !== 401 }"));
  const { body: run, text } = await ended();
  expect(requests[0].headers.authorization).toBe(`Bearer ${KEY}`);
  expect(text).toContain(`"output":{"value":${good}}`);
  expect(text).not.toContain(KEY);
  const [first, second] = run.attempts;
  expect(Date.parse(second.startedAt) - Date.parse(first.endedAt)).toBeGreaterThanOrEqual(300);
  expect(second).toMatchObject({
    error: "The answer does not fit its schema: answer.id must be integer",
    output: { text: '{"id":"x"}' },
    usage: { inputTokens: 7, outputTokens: 3 },
  });
  expect(run.usage).toEqual({ inputTokens: 14, outputTokens: 6 });
  expect((await server.request("GET", "/metrics")).text.match(/^baton_llm.*/gm)).toEqual([
    'baton_llm_tokens_total{flow="f",direction="input"} 14',
    'baton_llm_tokens_total{flow="f",direction="output"} 6',
  ]);
  const { stdout } = await baton(["show", id], { cwd: server.cwd });
  expect(stdout).toMatch(/Model use +14 tokens in, 6 out.*try 3, 7 tokens in, 3 out/s);
});

test("a crash loses the attempt, and a secret task shows only its token use", async () => {
  const { url, requests } = await startProvider({ hangs: true }, completion('{"id":7,"word":"swordfish"}'));
  const flow = flowOf(url, "secret: true, retry: { attempts: 2 }");
  const { server, id, ended } = await serve(flow);
  await vi.waitFor(() => expect(requests).toHaveLength(1), 20_000);
  await server.restart();
  const { body: run, text } = await ended();
  const usage = { inputTokens: 7, outputTokens: 3 };
  expect(run).toMatchObject({ status: "succeeded", usage, attempts: [{ cause: "lost" }, { output: "***", usage }] });
  expect(text).not.toContain("swordfish");
  const { stdout } = await baton(["show", id, "--as-test"], { cwd: server.cwd });
  expect(stdout).toContain("status: succeeded");
  const cwd = tempFolder({ "f.yaml": flow, "f.test.yaml": stdout });
  expect(await baton(["test", "f.test.yaml"], { cwd })).toMatchObject({ code: 0 });
});

test("a bad schema costs no request, and a pattern cannot run for ever", async () => {
  const { url, requests } = await startProvider(completion(`"${"a".repeat(60)}!"`));
  const executor = llmExecutor({ limits: { ...DEFAULT_LIMITS, scriptMs: 2000 } });
  onTestFinished(() => executor.close());
  const ask = (schema) => start(executor, { url, model: "m", prompt: "Hi", schema }).outcome;
  expect([(await ask({ type: "text" })).error, requests]).toEqual([expect.stringContaining("not a valid"), []]);
  expect(await ask({ pattern: "^(a+)+$" })).toMatchObject({
    error: expect.stringContaining("script-ms"),
    usage: { outputTokens: 3 },
  });
});

test("a silent model times out, and the next try waits for the rate", async () => {
  const { url, requests } = await startProvider({ hangs: true }, { hangs: true });
  const { ended } = await serve(`
tasks:
  ask:
    llm: { url: "${url}", model: m, prompt: Hi }
    timeout: 300ms
    rate: { name: model, limit: 1, per: 1s }
    retry: { attempts: 2, delay: 1ms }`);
  const { startedAt, attempts } = (await ended()).body;
  await Promise.all(requests.map(({ closed }) => closed));
  expect(attempts.map(({ cause }) => cause)).toEqual(["timeout", "timeout"]);
  expect(Date.parse(attempts[1].endedAt) - Date.parse(startedAt)).toBeGreaterThanOrEqual(1000);
});

test("a system text or key that is null is left out", async () => {
  const { url, requests } = await startProvider(completion("Hello"));
  const { ended } = await serve(`
tasks:
  ask: { llm: { url: "${url}", key: "\${{ null }}", model: m, system: "\${{ null }}", prompt: Hi } }`);
  await ended();
  const [{ headers, body }] = requests;
  expect([headers.authorization, body.messages]).toEqual([undefined, [{ role: "user", content: "Hi" }]]);
});

test("a run can be retried after a model has explained its failure", async () => {
  const { url } = await startProvider(completion("Up"), { status: 500 }, completion("It was down"), completion("Done"));
  const ask = `{ llm: { url: "${url}", model: m, prompt: Hi } }`;
  const post = `{ http: { url: "${url}", body: {} } }`;
  const { server, id, ended } = await serve(`
tasks: { prepare: ${post}, work: ${post}, explain: ${ask}, stop: { fail: Explained } }
edges: [prepare -> work, { from: work, on: failed, to: explain }, explain -> stop]`);
  expect((await ended()).body.error).toBe("Explained");
  expect((await server.request("POST", `/v1/runs/${id}/retry`, {})).status).toBe(200);
  expect((await ended()).body).toMatchObject({ status: "succeeded", usage: { inputTokens: 7, outputTokens: 3 } });
});

test("a mock function must fit the schema too", async () => {
  const baton = await openTest();
  onTestFinished(() => baton.close());
  await baton.load(tempFolder({ "f.yaml": flowOf("localhost", "retry: { attempts: 2 }") }));
  await baton.setSecret("KEY", KEY);
  await baton.mock("f", "ask", (_input, { retries }) => ({ value: { id: retries === 0 ? "x" : 1 } }));
  const run = await baton.wait((await baton.start("f")).id);
  expect(run).toMatchObject({
    output: { value: { id: 1 } },
    attempts: [{ status: "failed" }, { status: "succeeded" }],
  });
});

const MANUAL = readFileSync(new URL("../../docs/models.md", import.meta.url), "utf8");
const FILES = Object.fromEntries(
  [...MANUAL.matchAll(/^```yaml\n(# (sort\S+).*?)^```/gms)].map(([, text, name]) => [name, text]),
);

test("the manual's test passes", async () => {
  expect(await baton(["test", "sort.test.yaml"], { cwd: tempFolder(FILES) })).toMatchObject({ code: 0 });
});

describeModel(({ chat }) => {
  const run = (source) =>
    baton(["run", "sort.yaml", "--input", "message=No space left on device", "--json"], {
      cwd: tempFolder({ "sort.yaml": source }),
      env: { BATON_SETTING_MODEL_URL: chat, BATON_SECRET_MODEL_KEY: KEY },
    }).then(({ stdout }) => JSON.parse(stdout));

  test("the manual's flow gets an answer that fits", async () => {
    const { status, output, usage } = await run(FILES["sort.yaml"]);
    expect([status, output.cause]).toEqual(["succeeded", expect.stringMatching(/^(disk|network|other)$/)]);
    expect(usage.outputTokens).toBeGreaterThan(2);
  }, 60_000);

  test("an answer that max_tokens cuts short fails", async () => {
    const { error, usage } = await run(
      FILES["sort.yaml"].replace(/max_tokens: \d+/, "max_tokens: 2").replace(/ +retry:.*\n/, ""),
    );
    expect([error, usage.outputTokens]).toEqual([expect.stringContaining("cut short"), 2]);
  }, 60_000);
});
