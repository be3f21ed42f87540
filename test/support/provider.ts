import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** A chat completion that has read 7 tokens and written 3. */
export const completion = (content, finish_reason = "stop", more = {}) => ({
  body: {
    choices: [{ index: 0, message: { role: "assistant", content, ...more }, finish_reason }],
    usage: { prompt_tokens: 7, completion_tokens: 3, total_tokens: 10 },
  },
});

/** An OpenAI-compatible server that gives these replies in turn. */
export async function startProvider(...replies) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const [sent, closed] = [await text(request), once(response, "close")];
    requests.push({ url: request.url, headers: request.headers, text: sent, body: JSON.parse(sent), closed });
    const { status = 200, headers, body = "", hangs } = replies.shift();
    if (hangs) return;
    response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/v1`, requests };
}
