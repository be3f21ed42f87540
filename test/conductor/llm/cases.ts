// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are Conductor's expressions
// Conductor played each of these against endpoint.ts, and recorded.jsonl has what it sent and gave.

const task = (type, ref, inputParameters, more = {}) => ({
  name: ref,
  taskReferenceName: ref,
  type,
  inputParameters,
  ...more,
});
const script = (ref, expression, input = {}) => task("INLINE", ref, { evaluatorType: "graaljs", expression, ...input });
const loop = (rounds, loopOver) =>
  task("DO_WHILE", "loop", {}, { loopOver, evaluatorType: "graaljs", loopCondition: `$.loop.iteration < ${rounds}` });
const user = (message) => ({ role: "user", message });

const CITY = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
const SCHEMA = { name: "city", type: "JSON", data: CITY };
const TOOLS = [
  { name: "weather", description: "Gives the weather", inputSchema: CITY },
  { name: "page", type: "HTTP", description: "Gets a page", inputSchema: CITY, integrationNames: { a: "b" } },
];
const CALL = { taskReferenceName: "call_1", name: "weather", inputParameters: { city: "Oslo" } };

/** By name: the tasks, and the endpoint's replies in order, of which the last is repeated. */
export function casesOf(llmProvider) {
  const asked = { llmProvider, model: "${workflow.input.model}" };
  const chat = (input = {}, ref = "chat") =>
    task("LLM_CHAT_COMPLETE", ref, { ...asked, messages: [user("Hi")], ...input });
  const one = (input, ...replies) => ({ tasks: [chat(input)], replies });
  const other = (type, input, ...replies) => ({ tasks: [task(type, "ask", { ...asked, ...input })], replies });
  const promptVariables = { who: "Ada", n: 2, list: [1, "a"], none: null };
  const calls = [["call_1", "weather", '{"city":"Oslo"}']];
  return {
    plain: one({}),
    roles: one({
      instructions: "Be brief",
      messages: [{ role: "system", message: "Be kind" }, user("a"), { role: "assistant", message: "b" }, user("c")],
    }),
    variables: one({
      instructions: "To $${who}: $${none} $${other}",
      messages: [user("$${n} $${list}")],
      promptVariables,
    }),
    userInput: one({ messages: [], userInput: "Hi $${who}", promptVariables }),
    instructionsAlone: one({ messages: [], instructions: "Greet" }),
    lastIsAssistant: one({ messages: [user("a"), { role: "assistant", message: "b" }] }),
    sampling: one({ temperature: 0.5, topP: 0.9, maxTokens: "20" }),
    stopWords: one({ stopWords: ["END"], topK: 4, frequencyPenalty: 0.1, presencePenalty: 0.2 }),
    cut: one({}, { text: " Once upon \n", isCut: true }),
    empty: one({}, { text: "" }),
    jsonUnasked: one({}, { text: '{"a": 1}' }),
    listUnasked: one({}, { text: "[1, 2]" }),
    json: one({ jsonOutput: true }, { text: '```json\n{"a": [1]}\n```' }),
    notJson: one({ jsonOutput: true }, { text: "No" }, { text: "{}" }),
    schema: one({ jsonOutput: true, outputSchema: SCHEMA }, { text: '{"city": "Oslo"}' }),
    bothSchemas: one({ inputSchema: SCHEMA, outputSchema: SCHEMA }, { text: "{}" }, { text: '{"city": "Oslo"}' }),
    reasoning: one(
      { reasoningEffort: "low", reasoningSummary: "auto", previousResponseId: "resp_0" },
      { thoughts: ["a", "b"] },
    ),
    builtInTools: one({ webSearch: true, codeInterpreter: true, fileSearchVectorStoreIds: ["vs_1"] }),
    tools: one(
      { tools: TOOLS, jsonOutput: true },
      { calls: [...calls, ["call_2", "page", '{"q":"{\\"a\\":\\"[1]\\"}"}'], ["call_3", "unknown", "{}"]] },
    ),
    toolMessages: one({
      tools: TOOLS,
      messages: [
        user("a"),
        { role: "tool_call", toolCalls: [CALL] },
        { role: "tool", toolCalls: [{ ...CALL, output: { c: 3 } }] },
      ],
    }),
    rounds: {
      tasks: [loop(3, [chat()])],
      replies: [{ text: "one" }, { text: '{"response": "two"}' }, { text: "three" }],
    },
    jsonRounds: {
      tasks: [loop(2, [chat({ jsonOutput: true })])],
      replies: [{ text: '{"a": [1, "x"], "b": {"c": null}}' }],
    },
    retriedRound: {
      tasks: [loop(2, [chat()])],
      replies: [{ text: "one" }, { status: 400, text: "Bad" }, { text: "two" }],
    },
    participants: {
      tasks: [
        script("critic", "'Too long'"),
        loop(2, [chat({ participants: { critic: "user", other: "user" } }), chat({}, "other")]),
      ],
      replies: [{ text: "one" }, { text: "two" }, { text: "three" }],
    },
    toolRounds: {
      tasks: [loop(2, [chat({ tools: TOOLS }), script("call_1", "3")])],
      replies: [{ calls }, { text: "Mild" }],
    },
    forkedTools: {
      tasks: [
        loop(2, [
          chat({ tools: TOOLS }),
          script(
            "plan",
            "({tasks: [{name: 'weather', type: 'INLINE', taskReferenceName: 'call_' + $.n}], inputs: {['call_' + $.n]: {evaluatorType: 'graaljs', expression: '3'}}})",
            { n: "${loop.output.iteration}" },
          ),
          task(
            "FORK_JOIN_DYNAMIC",
            "fork",
            { tasks: "${plan.output.result.tasks}", inputs: "${plan.output.result.inputs}" },
            { dynamicForkTasksParam: "tasks", dynamicForkTasksInputParamName: "inputs" },
          ),
          task("JOIN", "join", {}),
        ]),
      ],
      replies: [{ calls }, { text: "Mild" }],
    },
    refused: one({}, { status: 401, text: '{"error":{"message":"Wrong key"}}' }),
    noTemperature: one(
      { temperature: 0.5 },
      { status: 400, text: '{"error":{"message":"Unsupported: temperature"}}' },
      {},
    ),
    text: other("LLM_TEXT_COMPLETE", { prompt: "Greet $${who}", promptVariables, temperature: 0.5, maxTokens: 9 }),
    promptName: other("LLM_TEXT_COMPLETE", { promptName: "Greet", jsonOutput: true }, { text: '{"a": 1}' }),
    embeddings: other("LLM_GENERATE_EMBEDDINGS", { text: "Hi", dimensions: 3 }),
    noText: other("LLM_GENERATE_EMBEDDINGS", { text: " " }),
  };
}
