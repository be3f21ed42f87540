// node api.js [PORT] [ANSWER...]: stands in for a database service. Each check gets the next answer; the last repeats.
import { createServer } from "node:http";

const [port = "9000", ...given] = process.argv.slice(2);
const answers = given.length > 0 ? given : ["busy", "429", "html", "hang", "ready"];
const json = { "content-type": "application/json" };
let checks = 0;

const server = createServer((request, response) => {
  if (request.method === "POST") {
    checks = 0;
    return response.writeHead(202, json).end('{"id": 1}');
  }
  const state = answers[Math.min(checks++, answers.length - 1)];
  console.log(`Check ${checks}: ${state}`);
  if (state === "429") response.writeHead(429).end("Slow down");
  else if (state === "html") response.writeHead(200, { "content-type": "text/html" }).end("<h1>Back soon</h1>");
  else if (state === "error") response.writeHead(200, json).end(JSON.stringify({ state, reason: "no such backup" }));
  else if (state !== "hang") response.writeHead(200, json).end(JSON.stringify({ state }));
});
server.listen(Number(port), "127.0.0.1", () => console.log(`Listening at http://127.0.0.1:${server.address().port}`));
