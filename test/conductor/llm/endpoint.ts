const USAGE = {
  chat: { prompt_tokens: 11, completion_tokens: 7, total_tokens: 18 },
  responses: { input_tokens: 11, output_tokens: 7, total_tokens: 18, output_tokens_details: { reasoning_tokens: 2 } },
};

/** An answer as the API at `path` words it. Each of `calls` is an id, a name and the text of the arguments. */
function answerAt(path, { text = "Hello", calls = [], isCut = false, thoughts = [] } = {}) {
  if (path.endsWith("/embeddings"))
    return { data: [{ index: 0, embedding: [0.25, -0.5, 0.1] }], usage: { prompt_tokens: 3, total_tokens: 3 } };
  if (path.endsWith("/responses")) {
    const output = [
      { type: "reasoning", summary: thoughts.map((thought) => ({ type: "summary_text", text: thought })) },
      { type: "message", role: "assistant", content: [{ type: "output_text", text }] },
      ...calls.map(([id, name, given]) => ({ type: "function_call", call_id: id, name, arguments: given })),
    ];
    return { id: "resp_1", status: isCut ? "incomplete" : "completed", output, usage: USAGE.responses };
  }
  const tool_calls = calls.map(([id, name, given]) => ({ id, type: "function", function: { name, arguments: given } }));
  const message = { role: "assistant", content: text, ...(calls.length > 0 && { tool_calls }) };
  return { id: "chat_1", choices: [{ message, finish_reason: isCut ? "length" : "stop" }], usage: USAGE.chat };
}

/** A reply with a `status` is an error, whose body is its `text`. */
export function respond(response, path, reply = {}) {
  response.writeHead(reply.status ?? 200, { "content-type": "application/json", ...reply.headers });
  response.end(reply.status ? reply.text : JSON.stringify(answerAt(path, reply)));
}
