import { expect, test } from "vitest";
import { batonTest } from "../service/rig.ts";
import { problemsOf } from "./problems.ts";

test.each([
  ["url: localhost", '"prompt" or "messages"'],
  ["url: localhost, prompt: a, messages: [{ role: user, content: a }]", "not both"],
  ["url: 'ftp://h', prompt: a", "http://"],
  ["url: localhost, prompt: a, schema: { type: text }", "not a valid JSON Schema"],
  ["url: localhost, prompt: a, schema: { $ref: 'other.json' }", "not a valid JSON Schema"],
  ["url: localhost, prompt: a, temperature: 3", "from 0 to 2"],
  ["url: localhost, prompt: a, max_tokens: 0", "1 or more"],
  ["url: localhost, messages: [{ content: a }]", "role"],
])("%s is reported", (settings, message) => {
  const said = problemsOf(`tasks: { a: { llm: { model: m, ${settings} } } }`).map((problem) => problem.message);
  expect(said).toEqual([expect.stringContaining(message)]);
});

test("a mock must fit the schema, as an answer must", async () => {
  const { cases, code } = await batonTest({
    "f.yaml": `
vars: { kinds: [disk, network] }
tasks:
  a: { llm: { url: localhost, model: m, prompt: Why?, schema: { properties: { kind: { enum: "\${{ vars.kinds }}" } } } } }
outputs: { text: "\${{ tasks.a.output.text }}", value: "\${{ tasks.a.output.value }}" }`,
    "f.test.yaml": `cases:
- { name: usual, expect: { outputs: { text: "", value: {} }, inputs: { a: { prompt: Why? } } } }
- { name: value, mocks: { a: { output: { value: { kind: disk } } } }, expect: &disk { outputs: { text: '{"kind":"disk"}', value: { kind: disk } } } }
- { name: text, mocks: { a: { output: { text: '{"kind":"disk"}' } } }, expect: *disk }
- { name: misfit, mocks: { a: { output: { value: { kind: moon } } } }, expect: { error: answer.kind must be equal } }
- { name: prose, mocks: { a: { output: { text: The disk } } }, expect: { error: not JSON } }
- { name: refused, mocks: { a: { output: { status: 429 } } }, expect: { error: The server answered 429 } }`,
  });
  expect([cases.map(({ differences }) => differences), code]).toEqual([[[], [], [], [], [], []], 0]);
});
