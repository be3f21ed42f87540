import { once } from "node:events";
import { expect, test } from "vitest";
import { simple } from "./api.ts";
import { openDriver } from "./driver.ts";
import { startMock } from "./http-mock.ts";
import { jq } from "./nodes.ts";

const echo = ({ body, response }) => response.end(body);

test("sends what the task says, and gives the reply", async () => {
  const api = await openDriver();
  const mock = await startMock(({ response }) => response.writeHead(201, { "x-one": ["a", "b"] }).end('{"ok":true}'));
  const request = { path: "/a%20b?q=1", method: "put", headers: { "X-N": 5 }, body: { n: 1 } };
  const { output } = await api.ended(await api.run([mock.task("h", request)]));
  const [{ method, url, headers, body }] = mock.requests;
  expect([method, url, String(body)]).toEqual(["PUT", "/a%20b?q=1", '{"n":1}']);
  expect(headers).toMatchObject({ "x-n": "5", "content-type": "application/json", accept: "application/json" });
  expect(output.response).toMatchObject({ statusCode: 201, reasonPhrase: "Created", body: { ok: true } });
  expect(output.response.headers["X-One"]).toEqual(["a", "b"]);
});

test.each([
  [{ body: "plain words" }, "plain words"],
  [{ body: [1] }, [1]],
  [{ body: { a: "b c" }, contentType: "application/x-www-form-urlencoded" }, "a=b+c"],
  [{}, null],
])("%j is echoed as %j", async (request, body) => {
  const [api, mock] = [await openDriver(), await startMock(echo)];
  const { output } = await api.ended(await api.run([mock.task("h", { method: "POST", ...request })]));
  expect(output.response.body).toEqual(body);
});

test.each([
  ["a 500", {}, ({ response }) => response.writeHead(500).end("oops"), /500.*oops/],
  ["a broken connection", {}, ({ response }) => response.destroy(), /Failed to invoke/],
  ["silence", { readTimeOut: 20 }, undefined, /time/i],
  ["no method", { method: null }, undefined, /No HTTP method/],
  ["a URI that is not one", { uri: "nothing" }, undefined, /URL/],
])("%s fails the task, with no retry by default", async (_, request, answer, reason) => {
  const [api, mock] = [await openDriver(), await startMock(answer)];
  const { tasks } = await api.ended(await api.run([mock.task("h", request)]));
  expect(tasks).toMatchObject([{ status: "FAILED", reasonForIncompletion: expect.stringMatching(reason) }]);
});

test("with asyncComplete the task stays open after the reply", async () => {
  const [api, mock] = [await openDriver(), await startMock(echo)];
  const id = await api.run([mock.task("h", {}, { asyncComplete: true })]);
  await api.server.runtime.until(id, (run) => run.attempt(1).output !== null);
  const row = await api.row(id, "h");
  expect(row).toMatchObject({ status: "IN_PROGRESS", outputData: { response: { statusCode: 200 } } });
  await api.update(row, "COMPLETED");
  expect([await api.status(id), mock.requests.length]).toEqual(["COMPLETED", 1]);
});

test("terminating the workflow aborts the request", async () => {
  const [api, mock] = [await openDriver(), await startMock()];
  const id = await api.run([mock.task("h")]);
  const closed = once((await mock.request(1)).response, "close");
  await api.terminate(id);
  await closed;
  expect(await api.outline(id)).toBe("TERMINATED h:CANCELED");
});

test("F3: a slow request is sent once", async () => {
  const [api, mock] = [await openDriver(), await startMock()];
  await api.defineTasks({ name: "h", retryCount: 0, responseTimeoutSeconds: 1 });
  const id = await api.run([mock.task("h")]);
  const { response } = await mock.request(1);
  await api.clock.pass(86_400_000);
  response.end('"late"');
  expect(await api.ended(id)).toMatchObject({ status: "COMPLETED", output: { response: { body: "late" } } });
  expect(mock.requests).toHaveLength(1);
});

test("F15: a large integer keeps its digits through a worker, jq and a request", async () => {
  const [api, mock] = [await openDriver(), await startMock(echo)];
  const big = '{"id":9007199254740993}';
  await api.define(
    [
      simple("a", { inputParameters: { id: "${workflow.input.id}" } }),
      jq("j", "{id}", { id: "${a.output.id}" }),
      mock.task("h", { method: "POST", body: "${j.output.result}" }),
    ],
    { outputParameters: { id: "${h.output.response.body.id}" } },
  );
  const id = await api.call("POST", "/workflow/w", big);
  const polled = await api.send("GET", "/tasks/poll/batch/a?timeout=0");
  expect(polled.text).toContain(`"inputData":${big}`);
  const ids = `"workflowInstanceId":"${id}","taskId":"${polled.body[0].taskId}"`;
  await api.call("POST", "/tasks", `{${ids},"status":"COMPLETED","outputData":${big}}`);
  await api.ended(id);
  expect(String(mock.requests[0].body)).toBe(big);
  expect((await api.send("GET", `/workflow/${id}?includeTasks=false`)).text).toContain(`"output":${big}`);
});

test("F16: text is sent as UTF-8, and its length counts bytes", async () => {
  const [api, mock] = [await openDriver(), await startMock(echo)];
  const outputData = { text: "a – 漢字 🎉" };
  const id = await api.run(["a", mock.task("h", { method: "POST", body: "${a.output}" })]);
  await api.work("a", "COMPLETED", { outputData });
  expect((await api.ended(id)).output.response.body).toEqual(outputData);
  const [{ body, headers }] = mock.requests;
  expect([body, headers["content-length"]]).toEqual([Buffer.from(JSON.stringify(outputData)), "28"]);
});

test("a reply is read in its charset, and kept as bytes if it is no text", async () => {
  const api = await openDriver();
  const mock = await startMock(({ url, response }) =>
    response
      .writeHead(url === "/bad" ? 500 : 200, url === "/text" ? { "content-type": "text/plain; charset=cp1252" } : {})
      .end(Buffer.of(0x80)),
  );
  const outputOf = async (path) => (await api.ended(await api.run([mock.task("h", { path })]))).tasks[0].outputData;
  expect((await outputOf("/text")).response.body).toBe("€");
  expect((await outputOf("/bytes")).response).toMatchObject({ body: null, bodyBase64: "gA==" });
  expect((await outputOf("/bad")).response).toBe(String.raw`500 Internal Server Error: "\x80"`);
});
