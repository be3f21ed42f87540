import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { StoreUnavailable } from "../../src/store/faults.ts";
import { Lines } from "../../src/store/lines.ts";
import { openGuarded } from "../access/rig.ts";
import { startServer } from "../support/server.ts";

async function scrape(request, headers = undefined) {
  const lines = (await request("GET", "/metrics", undefined, headers)).text
    .split("\n")
    .filter((line) => /^\w/.test(line));
  return Object.fromEntries(
    lines.map((line) => /^(.*) (\S+)$/.exec(line)).map(([, name, value]) => [name, Number(value)]),
  );
}

test("the metrics count each end once, and give queues' ages and timers' lag", async () => {
  const { request, apply, start, clock } = await openGuarded();
  await apply("ship", "tasks: { rest: { delay: 1s }, pack: { worker: packing } }");
  await apply("broken", "tasks: { no: { fail: Broken } }");
  const [{ id }] = [await start("ship"), await start("ship"), await start("broken")];
  clock.advance(4000);
  await expect.poll(async () => (await scrape(request))['baton_queue_depth{queue="packing"}']).toBe(2);
  await request("POST", `/v1/runs/${id}/cancel`);
  await request("POST", `/v1/runs/${id}/cancel`);
  clock.advance(7000);
  const metrics = await scrape(request);
  expect(metrics).toMatchObject({
    'baton_runs_started_total{flow="ship"}': 2,
    'baton_runs_ended_total{flow="ship",status="canceled"}': 1,
    'baton_runs_ended_total{flow="broken",status="failed"}': 1,
    'baton_run_duration_seconds_sum{flow="ship",status="canceled"}': 4,
    'baton_run_duration_seconds_count{flow="ship",status="canceled"}': 1,
    'baton_attempts_ended_total{status="succeeded"}': 2,
    'baton_attempts_ended_total{status="canceled"}': 1,
    'baton_queue_depth{queue="packing"}': 1,
    'baton_queue_age_seconds{queue="packing"}': 7,
    baton_timer_lag_seconds_count: 2,
    baton_timer_lag_seconds_sum: 6,
    baton_store_up: 1,
  });
  expect(metrics.baton_commit_seconds_count).toBeGreaterThanOrEqual(5);
  const documented = readFileSync(new URL("../../docs/operations.md", import.meta.url), "utf8");
  for (const series of Object.keys(metrics))
    expect(documented).toContain(`\`${series.replace(/(_bucket|_sum|_count)?(\{.*)?$/, "")}\``);
});

test("the shortest of too many queues share one series", async () => {
  const { request } = await openGuarded();
  const queues = new Map(Array.from({ length: 2003 }, (_, n) => [`q${n}`, { depth: n + 1, oldestAt: 0 }]));
  vi.spyOn(Lines.prototype, "queues").mockResolvedValueOnce(queues);
  const metrics = await scrape(request);
  expect(Object.keys(metrics).filter((name) => name.startsWith("baton_queue_depth"))).toHaveLength(2001);
  expect(metrics['baton_queue_depth{queue=""}']).toBe(1 + 2 + 3);
});

const FAILED = 'baton_runs_ended_total{flow="broken",status="failed"}';

test("a counter is there at zero before it rises, also for a definition that is saved later", async () => {
  const { request, apply } = await openGuarded();
  expect(await scrape(request)).toMatchObject({ 'baton_attempts_ended_total{status="failed"}': 0 });
  await apply("broken", "tasks: { no: { fail: Broken } }");
  await request("POST", "/api/metadata/workflow", { name: "w", tasks: [{ name: "a", taskReferenceName: "a" }] });
  expect(await scrape(request)).toMatchObject({ [FAILED]: 0, 'baton_runs_started_total{flow="w"}': 0 });
});

test("Prometheus sees a zero first, even of a counter that rose before it looked", async () => {
  const { request, apply, start, key } = await openGuarded();
  const headers = { authorization: `Bearer ${key}`, "x-prometheus-scrape-timeout-seconds": "10" };
  await apply("broken", "tasks: { no: { fail: Broken } }");
  await start("broken");
  await request("GET", "/api/nothing");
  const counts = async (...sent) =>
    Object.entries(await scrape(request, ...sent)).filter(([name, value]) => /^baton.*_total/.test(name) && value > 0);
  const risen = await counts();
  expect(risen).toHaveLength(4);
  expect([await counts(headers), await counts(headers)]).toEqual([[], risen]);

  // With another key or address it may still be the same Prometheus, which would take a zero for a restart.
  const { key: rotated } = (await request("POST", "/v1/keys", { name: "rotated", roles: ["viewer"] })).body;
  expect(await counts({ ...headers, authorization: `Bearer ${rotated}` })).toEqual(risen);
});

test("/actuator/prometheus gives the same metrics, to the same keys", async () => {
  const { request, apply, start, as } = await openGuarded({ anonymousConductor: true });
  await apply("broken", "tasks: { no: { fail: Broken } }");
  await start("broken");
  const viewer = await as("all", "viewer");
  expect((await viewer("GET", "/actuator/prometheus")).text).toContain('baton_runs_started_total{flow="broken"} 1');
  expect((await (await as("some", "viewer", { queues: ["a"] }))("GET", "/actuator/prometheus")).status).toBe(403);
  expect((await request("GET", "/actuator/prometheus", undefined, {})).status).toBe(401);
});

test("they are served while the database is away, and not to a key that is limited to queues", async () => {
  const { request, as } = await openGuarded();
  expect((await (await as("some", "viewer", { queues: ["a"] }))("GET", "/metrics")).status).toBe(403);
  vi.spyOn(Lines.prototype, "queues").mockRejectedValueOnce(new StoreUnavailable("Away"));
  expect(await scrape(request)).toMatchObject({ baton_store_up: 0, process_resident_memory_bytes: expect.any(Number) });
});

test("calls of routes that Baton lacks are counted by path and client, logged once, and bounded", async () => {
  const { request, warnings } = await openGuarded();
  const series = async () => (await request("GET", "/metrics")).text.match(/^baton_unknown_calls_total.*/gm);
  for (let n = 0; n < 2; n++)
    await request("POST", `/api/tasks/${crypto.randomUUID()}/ack?workerid=${n}`, undefined, {
      "user-agent": "okhttp/4",
    });
  await request("GET", "/api/metadata/taskdefs/unknown");
  expect(await series()).toEqual([
    'baton_unknown_calls_total{method="POST",path="/api/tasks/:id/ack",client="127.0.0.1 okhttp/4"} 2',
  ]);
  expect(warnings).toEqual([expect.stringContaining("okhttp/4 called POST /api/tasks/:id/ack")]);

  for (let n = 0; n < 502; n++) await request("GET", `/api/route${n}`);
  expect([(await series()).length, warnings.length]).toEqual([501, 500]);
  expect(await series()).toContain('baton_unknown_calls_total{method="",path="",client=""} 3');
});

test("a run is one trace, with nested spans, a link from its child, and no secret", async () => {
  const [posts, headers] = [[], []];
  const collector = createServer(async (request, response) => {
    posts.push(await json(request));
    headers.push([request.url, request.headers["x-key"]]);
    response.end("{}");
  }).listen(0, "127.0.0.1");
  await once(collector, "listening");
  onTestFinished(() => collector.close().closeAllConnections());
  const server = await startServer({
    args: ["--flows", "."],
    env: {
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.address().port}`,
      OTEL_EXPORTER_OTLP_HEADERS: "x-key=sesame",
      OTEL_SERVICE_NAME: "jobs",
      BATON_SECRET_TOKEN: "tok-4711",
    },
    files: {
      "inner.yaml":
        "triggers: { called: { workflow: {} } }\ntasks: { no: { script: \"throw new Error('Refused ' + secrets.token)\" } }",
      "outer.yaml": `tasks:
  all: { group: { tasks: { check: { run: 'test -z "$OTEL_EXPORTER_OTLP_HEADERS"' } } } }
  next: { call: inner }`,
    },
  });
  const { id } = (await server.request("POST", "/v1/runs", { flow: "outer" })).body;
  const run = (await server.request("GET", `/v1/runs/${id}?waitMs=30000`)).body;
  await server.kill("SIGTERM");

  const [{ resource }] = posts[0].resourceSpans;
  expect([headers[0], resource.attributes]).toEqual([
    ["/v1/traces", "sesame"],
    [{ key: "service.name", value: { stringValue: "jobs" } }],
  ]);
  const spans = posts.flatMap(({ resourceSpans }) => resourceSpans[0].scopeSpans[0].spans);
  const nameOf = (wanted) => spans.find(({ spanId }) => spanId === wanted)?.name;
  const outline = ({ name, traceId, parentSpanId, links, status }) => [
    name,
    traceId === id.replaceAll("-", ""),
    nameOf(parentSpanId),
    nameOf(links[0]?.spanId),
    status.code,
  ];
  expect(spans.map(outline).sort()).toEqual([
    ["all", true, "outer", undefined, 0],
    ["check", true, "all", undefined, 0],
    ["inner", false, undefined, "next", 2],
    ["next", true, "outer", undefined, 2],
    ["no", false, "inner", undefined, 2],
    ["outer", true, undefined, undefined, 2],
  ]);
  const { startTimeUnixNano, endTimeUnixNano, status } = spans.find(({ name }) => name === "outer");
  expect([startTimeUnixNano, endTimeUnixNano]).toEqual(
    [run.startedAt, run.endedAt].map((at) => `${Date.parse(at)}000000`),
  );
  expect(status.message).toContain("Refused ***");
  expect(JSON.stringify(posts)).not.toContain("tok-4711");
});
