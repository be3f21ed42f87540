import { expect, test, vi } from "vitest";
import { stringifyJson } from "../../src/expressions/json.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { valueIn } from "../../src/tasks/llm/answer.ts";
import { endpointOf } from "../../src/tasks/llm/endpoint.ts";
import { llmExecutor } from "../../src/tasks/llm/executor.ts";
import { chatBody } from "../../src/tasks/llm/request.ts";
import { completion, startProvider } from "../support/provider.ts";
import { start } from "./context.ts";

const KEY = "sk-proj-4f9a8b7c6d5e4f3a2b1c";
const USAGE = { inputTokens: 7, outputTokens: 3 };
const executor = llmExecutor({ limits: DEFAULT_LIMITS });

async function ask(replies, settings = {}) {
  const { url, requests } = await startProvider(...replies);
  return { requests, ...start(executor, { url, key: KEY, model: "m", prompt: "Hi", ...settings }) };
}

test.each([
  ["https://h.example/v1", "https://h.example/v1/chat/completions"],
  ["https://h.example/v1/\n", "https://h.example/v1/chat/completions"],
  ["https://h.example/v1/chat/completions/", "https://h.example/v1/chat/completions"],
  ["https://h.example/chat/completions", "https://h.example/chat/completions"],
  ["https://h.example/openai/d?api-version=1%2B", "https://h.example/openai/d/chat/completions?api-version=1%2B"],
  ["http://h:8000", "http://h:8000/v1/chat/completions"],
  ["localhost:11434", "http://localhost:11434/v1/chat/completions"],
  ["h.example/v1", "https://h.example/v1/chat/completions"],
  ["ftp://h.example", undefined],
  ["openai", undefined],
])("%j leads to %s", (url, expected) => expect(endpointOf(url, "chat/completions")).toBe(expected));

test("the key goes only in its header, and the answer is text with its usage", async () => {
  const settings = { key: `${KEY}\n`, system: "Be brief", temperature: 0, max_tokens: 5 };
  const { outcome, requests } = await ask([completion("Hello")], settings);
  expect(await outcome).toEqual({
    status: "succeeded",
    output: { text: "Hello", usage: { prompt_tokens: 7, completion_tokens: 3, total_tokens: 10 } },
    usage: USAGE,
  });
  const [{ url, headers, body }] = requests;
  expect([url, headers.authorization]).toEqual(["/v1/chat/completions", `Bearer ${KEY}`]);
  const messages = [
    { role: "system", content: "Be brief" },
    { role: "user", content: "Hi" },
  ];
  expect(body).toEqual({ model: "m", messages, temperature: 0, max_tokens: 5 });
});

test("a model that refuses max_tokens is asked with max_completion_tokens", async () => {
  const message =
    "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.";
  const { outcome, requests } = await ask([{ status: 400, body: { error: { message } } }, completion("Hello")], {
    max_tokens: 5,
  });
  expect((await outcome).status).toBe("succeeded");
  expect(requests.map(({ body }) => [body.max_tokens, body.max_completion_tokens])).toEqual([
    [5, undefined],
    [undefined, 5],
  ]);
});

test.each([
  ["cut short", completion("Hel", "length"), "Hel"],
  ["cut short", completion(null, "length"), ""],
  ["content filter", completion("So", "content_filter"), "So"],
  ["The model refused: No", completion(null, "stop", { refusal: "No" }), "No"],
  ["no text", completion(null, "tool_calls"), ""],
  ['no "choices"', { body: { ...completion("").body, choices: [] } }, ""],
])("an answer fails with %j, and keeps its text and usage", async (error, reply, text) => {
  const expected = { status: "failed", error: expect.stringContaining(error), output: { text }, usage: USAGE };
  expect(await (await ask([reply])).outcome).toMatchObject(expected);
});

test.each([
  [{ body: { error: { message: "Busy" } } }, "200 OK with an error: Busy"],
  [{ body: "<html>Sign in</html>" }, "200 OK, but not with a JSON object. Check the URL"],
  [{ status: 502, body: "<html>" }, "502 Bad Gateway"],
  [{ status: 404, body: { error: "no such model" } }, "404 Not Found: no such model"],
  [{ status: 401, body: { error: { message: `Wrong key ${KEY}` } } }, "401 Unauthorized: Wrong key ***"],
])("%j fails", async (reply, error) => {
  const outcome = await (await ask([reply])).outcome;
  expect(outcome).toMatchObject({
    status: "failed",
    error: `The server answered ${error}`,
    output: { status: reply.status ?? 200 },
  });
  expect(JSON.stringify(outcome)).not.toContain(KEY);
});

test.each([
  undefined,
  { prompt_tokens: -1, completion_tokens: "many" },
  { prompt_tokens: 1e308, completion_tokens: Number.MAX_SAFE_INTEGER },
])("the usage %j is none", async (usage) => {
  const { outcome } = await ask([{ body: { ...completion([{ type: "text", text: "Hello" }]).body, usage } }]);
  expect(await outcome).toEqual({ status: "succeeded", output: { text: "Hello", usage: null } });
});

test("the key does not follow a redirect to another origin", async () => {
  const other = await startProvider(completion("Hello"));
  await (await ask([{ status: 307, headers: { location: other.url } }])).outcome;
  expect(other.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
});

test("a cancel drops the request", async () => {
  const { outcome, abort, requests } = await ask([{ hangs: true }]);
  await vi.waitFor(() => expect(requests).toHaveLength(1), { interval: 1 });
  abort.abort();
  expect(await outcome).toEqual({ status: "canceled" });
  await requests[0].closed;
});

test("the guard is asked before anything is sent", async () => {
  const { url, requests } = await startProvider(completion("Hello"));
  const guard = async () => ({ check: () => Promise.reject(new Error("not here")) });
  const { error } = await start(executor, { url, model: "m", prompt: "Hi" }, { guard }).outcome;
  expect([error, requests]).toEqual([expect.stringContaining("not here"), []]);
});

test("data in a message becomes text, and parts stay parts", () => {
  const parts = [{ type: "text", text: "Hi" }];
  const messages = [{ a: 1 }, [{ type: "card", card: 1 }], parts].map((content) => ({ role: "user", content }));
  expect(chatBody({ messages }).messages.map(({ content }) => content)).toEqual([
    '{"a":1}',
    '[{"type":"card","card":1}]',
    parts,
  ]);
  expect(() => chatBody({ messages: ["Hi"] })).toThrow('each with a "role"');
});

const closed = (properties) => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});

test.each([
  [true, closed({ a: { type: "array", items: closed({ b: { type: ["string", "null"] } }) } })],
  [true, { ...closed({ a: { $ref: "#/$defs/a" } }), $defs: { a: { anyOf: [{ type: "string" }] } } }],
  [false, { ...closed({ a: { type: "string" } }), required: [] }],
  [false, closed({ a: { type: "array", items: { type: "object" } } })],
  [false, closed({ a: { enum: [1] } })],
  [false, closed({ a: { type: "string", not: { const: "" } } })],
  [false, { type: "string" }],
])("strict is %s for %j", (strict, schema) => {
  expect(chatBody({ schema }).response_format).toEqual({
    type: "json_schema",
    json_schema: { name: "answer", schema, strict },
  });
});

test.each([
  [' {"id":12345678901234567890}\n', '{"id":12345678901234567890}'],
  ['Here it is:\n```json\n{"a":"```"}\n```\nDone.', '{"a":"```"}'],
  ["<think>```1```</think>\n[2]", "[2]"],
  ['"</think>"', '"</think>"'],
  ["null", "null"],
  ["```\n1\n``` or ```\n2\n```", undefined],
  ["It is 1", undefined],
])("the value in %j is %s", (text, expected) => {
  const value = valueIn(text, DEFAULT_LIMITS);
  expect(value === undefined ? value : stringifyJson(value)).toBe(expected);
});
