import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { casesOf } from "./cases.ts";
import { openWithProviders } from "./provider.ts";

const lines = readFileSync(new URL("recorded.jsonl", import.meta.url), "utf8")
  .trim()
  .split("\n");
const RECORDED = lines.map((line) => JSON.parse(line));

/** What is sent for an input that Conductor ignores. */
const ALSO_SENT = { "openai/sampling": { temperature: 0.5 }, "openai/text": { temperature: 0.5 } };
/** Baton refuses what Conductor ignores. */
const REFUSED = {
  "openai/stopWords": "topK, frequencyPenalty, presencePenalty",
  "litellm/reasoning": "previousResponseId, reasoningSummary",
  "litellm/builtInTools": "webSearch, codeInterpreter, fileSearchVectorStoreIds",
};
// Conductor never sends OpenAI a temperature, so it was not refused one and tried the task again instead.
const ALIKE = RECORDED.filter(({ name }) => !(name in REFUSED) && name !== "openai/noTemperature");

async function play(name) {
  const [provider, own] = name.split("/");
  const { tasks, replies } = casesOf(provider)[own];
  const api = await openWithProviders([provider], replies);
  const workflow = await api.ended(await api.run(tasks, { input: { model: name } }));
  return { sent: api.sent(), rows: workflow.tasks.filter(({ taskType }) => taskType.startsWith("LLM_")) };
}

test.each(ALIKE)("$name sends and gives what Conductor did", async ({ name, requests, rows: recordedRows }) => {
  const { sent, rows } = await play(name);
  // On a retry Conductor forgets the history and its own additions. Baton asks the same again.
  const firstTry = (at) => recordedRows.findIndex(({ ref }) => ref === recordedRows[at].ref);
  const asked = requests.length === rows.length ? requests.map((_, at) => requests[firstTry(at)]) : requests;
  const bodies = asked.map(({ body }) => ({ ...body, ...ALSO_SENT[name] }));
  // JSON mode is refused unless a message has the word, which Conductor adds only for LLM_CHAT_COMPLETE.
  if (name === "openai/promptName") bodies[0].input = [...bodies[0].input, expect.objectContaining({ role: "user" })];

  expect(sent.map(({ body }) => body)).toEqual(bodies);
  const route = ({ path }) => path.replace(/^(\/openai)?\/v1/, "");
  expect(sent.map(route)).toEqual(requests.map(route));
  expect(
    rows.map(({ referenceTaskName: ref, status, taskDefName, inputData: input, outputData: output }) => ({
      ref,
      status,
      taskDefName,
      input,
      output,
    })),
  ).toEqual(recordedRows.map((row, at) => ({ ...row, input: recordedRows[firstTry(at)].input })));
});

test.each(Object.entries(REFUSED))("%s fails for %s", async (name, inputs) => {
  const { sent, rows } = await play(name);
  expect(sent).toEqual([]);
  expect(rows).toMatchObject([
    { status: "FAILED_WITH_TERMINAL_ERROR", reasonForIncompletion: expect.stringContaining(inputs) },
  ]);
});

test.each([
  ["userInput", ["Hello"], ["Hi Ada"]],
  ["instructionsAlone", ["Hello"], ["Greet", "use the instructions given to generate the response."]],
  ["schema", [{ city: "Oslo" }], ["Hi", expect.stringContaining("json")]],
  ["bothSchemas", [undefined, { city: "Oslo" }], ["Hi"]],
])("%s, which fails on Conductor, works", async (name, results, messages) => {
  const { sent, rows } = await play(`litellm/${name}`);
  expect(rows.map(({ outputData }) => outputData.result)).toEqual(results);
  expect(sent[0].body.messages.map(({ content }) => content)).toEqual(messages);
});
