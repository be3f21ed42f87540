import { expect, test } from "vitest";
import { bearer, openGuarded } from "../access/rig.ts";
import { startAgent } from "../agent/rig.ts";
import { describeStores, newDatabase } from "../support/databases.ts";
import { startServer } from "../support/server.ts";

const reading = (reference) => `{ run: cat in, parse: text, input_files: { in: "\${{ ${reference} }}" } }`;
const OUTPUT = 'outputs: { text: "${{ tasks.read.output }}" }';
const FLOWS = {
  make: `
triggers: { manual: { manual: {} }, called: { workflow: {} } }
tasks: { make: { run: printf payroll > a.txt, output_files: a.txt } }
outputs: { file: "\${{ tasks.make.files['a.txt'] }}" }`,
  read: `
triggers: { manual: { manual: {} }, called: { workflow: {} } }
inputs: { file: {} }
tasks: { read: ${reading("inputs.file")} }
${OUTPUT}`,
  relay: `
tasks:
  make: { call: make }
  read: { call: { flow: read, input: { file: "\${{ tasks.make.output.file }}" } } }
outputs: { text: "\${{ tasks.read.output.text }}" }`,
  follow: `
triggers: { made: { workflow: { after: make } } }
tasks: { read: ${reading("trigger.run.output.file")} }
${OUTPUT}`,
  "read-signal": `tasks: { go: { signal: go }, read: ${reading("tasks.go.output.files[0]")} }\n${OUTPUT}`,
};
const NO_SUCH_FILE =
  'The file "in" cannot be read: it does not exist, or whoever passed it to this run may not read it';

async function open(db = undefined) {
  const server = await openGuarded({ db, hasScheduler: true });
  for (const [name, source] of Object.entries(FLOWS)) await server.apply(name, source);
  async function ended({ id }, call = server.request) {
    const { body } = await call("GET", `/v1/runs/${id}?waitMs=30000`);
    return { ...body, told: body.error ?? body.output.text };
  }
  const made = await ended(await server.start("make"));
  const read = async (file, call = server.request) =>
    (await ended(await server.start("read", call, { file }), call)).told;
  return { ...server, ended, made, file: made.output.file, read };
}

describeStores((store) => {
  test("a reference works through calls, after, a start and a signal, and outlives the run that made it", async () => {
    const { request, start, ended, made, file, read } = await open(
      store === "SQLite" ? undefined : await newDatabase(store),
    );
    const followers = async () => (await request("GET", "/v1/runs?flow=follow")).body;
    await expect.poll(followers, { timeout: 20_000 }).toHaveLength(1);
    const [follower] = await followers();
    expect((await ended(follower)).told).toBe("payroll");
    expect(await read(file)).toBe("payroll");
    const waiting = await start("read-signal");
    await request("POST", `/v1/runs/${waiting.id}/signal`, { name: "go", data: { files: [file] } });
    expect((await ended(waiting)).told).toBe("payroll");
    expect((await request("POST", `/v1/runs/${made.id}/erase`, {})).status).toBe(200);
    expect((await request("GET", `/v1/runs/${waiting.id}/files/${file.sha256}`)).text).toBe("payroll");
    expect((await ended(await start("relay"))).told).toBe("payroll");
  });
});

test("a rerun gets the files that the first run had, and no others", async () => {
  const { as, request, start, ended, file } = await open();
  const limited = await as("limited", "operator", { flows: ["read"] });
  const rerun = async ({ id }, call, body = {}) =>
    (await ended((await call("POST", `/v1/runs/${id}/rerun`, body)).body)).told;
  const without = await ended(await start("read", limited, { file }));
  expect(await rerun(without, request)).toBe(NO_SUCH_FILE);
  const holding = await ended(await start("read", request, { file }));
  expect(await rerun(holding, limited)).toBe("payroll");
  const upload = { name: "b.txt", ...(await limited("POST", "/v1/uploads", "mine")).body };
  expect(await rerun(holding, limited, { input: { file: upload } })).toBe("mine");
});

test("a reference from someone who may not read its file is one that does not exist", async () => {
  const { as, team, apply, request, start, ended, made, file, read } = await open();
  const limited = await as("limited", "author", { flows: ["read*"] });
  expect(await read({ ...file, sha256: "0".repeat(64) })).toBe(NO_SUCH_FILE);
  expect(await read(file, limited)).toBe(NO_SUCH_FILE);
  expect((await limited("GET", `/v1/runs/${made.id}/files/${file.sha256}`)).status).toBe(403);
  const waiting = await start("read-signal");
  await limited("POST", `/v1/runs/${waiting.id}/signal`, { name: "go", data: { files: [file] } });
  expect((await ended(waiting)).told).toBe(NO_SUCH_FILE);
  expect((await limited("GET", `/v1/runs/${waiting.id}/files/${file.sha256}`)).status).toBe(404);

  // An admin who starts a flow does not vouch for what its author wrote into it.
  await apply("read-default", FLOWS.read.replace("file: {}", `file: { default: ${JSON.stringify(file)} }`), limited);
  expect((await ended(await start("read-default"))).told).toBe(NO_SUCH_FILE);

  const other = await team("other", true);
  await apply("read", FLOWS.read, other);
  expect(await read(file, other)).toBe(NO_SUCH_FILE);
  expect((await other("GET", `/v1/runs/${made.id}/files/${file.sha256}`)).status).toBe(404);

  const upload = { name: "a.txt", ...(await request("POST", "/v1/uploads", "mine")).body };
  await limited("POST", "/v1/uploads/check", { sha256: [upload.sha256] });
  expect(await read(upload, limited)).toBe(NO_SUCH_FILE);
  await limited("POST", "/v1/uploads", "mine");
  expect(await read(upload, limited)).toBe("mine");
  expect(await read(file, await as("reader", "operator", { flows: ["read", "make"] }))).toBe("payroll");
});

test("a worker reads only the files in its input, and passes on only those that it has sent", async () => {
  const { as, apply, request, start, ended, file } = await open();
  const tasks = `job: { worker: { queue: job, input: { file: "\${{ inputs.file }}" } } }, read: ${reading("tasks.job.output")}`;
  await apply("work", `inputs: { file: {}, other: {} }\ntasks: { ${tasks} }\n${OUTPUT}`);
  const worker = await as("worker", "worker");
  const given = { name: "b", ...(await request("POST", "/v1/uploads", "given")).body };
  const other = { name: "c", ...(await request("POST", "/v1/uploads", "other")).body };
  async function answer(output) {
    const run = await start("work", request, { file: given, other });
    const [{ attempt: id, claim }] = (await worker("POST", "/v1/work", { worker: "w", queue: "job" })).body.tasks;
    const get = (of, { sha256 }) => worker("GET", `/v1/runs/${of}/files/${sha256}`);
    const statuses = [(await get(id, other)).status, (await get(run.id, given)).status];
    expect([(await get(id, given)).text, statuses]).toEqual(["given", [403, 403]]);
    await worker("POST", "/v1/work", { worker: "w", results: [{ attempt: id, claim, status: "succeeded", output }] });
    return (await ended(run)).told;
  }
  expect(await answer(file)).toBe(NO_SUCH_FILE);
  expect(await answer({ name: "d", ...(await worker("POST", "/v1/uploads", "made")).body })).toBe("made");
});

test("a secret task's file reaches a called run, and neither run lists or serves it", async () => {
  const { apply, request, start, ended, file } = await open();
  const make = "make: { run: printf payroll > a.txt, output_files: a.txt, secret: true }";
  const read = `read: { call: { flow: read, input: { file: "\${{ tasks.make.files['a.txt'] }}" } } }`;
  await apply("hidden", `tasks: { ${make}, ${read} }`);
  const run = await ended(await start("hidden"));
  expect([run.status, JSON.stringify(run).includes(file.sha256)]).toEqual(["succeeded", false]);
  expect((await request("GET", `/v1/runs/${run.id}/files`)).body).toEqual([]);
  for (const id of [run.id, run.attempts[1].child])
    expect((await request("GET", `/v1/runs/${id}/files/${file.sha256}`)).status).toBe(404);
});

test("a download is saved and never run, whatever it is named", async () => {
  const { app, key, made, file } = await open();
  const url = `/v1/runs/${made.id}/files/${file.sha256}?name=${encodeURIComponent('../ü"\r\nx: y.svg')}`;
  expect((await app.inject({ url, headers: bearer(key) })).headers).toMatchObject({
    "content-type": "application/octet-stream",
    "content-disposition": `attachment; filename=".._____x_ y.svg"; filename*=UTF-8''.._%c3%bc%22__x%3a%20y.svg`,
    "content-security-policy": "sandbox; default-src 'none'",
    "x-content-type-options": "nosniff",
  });
});

test("a file goes from an agent to the server and back, for each item, and out to stdout", async () => {
  const flow = `
inputs: { seed: {} }
tasks:
  dump: { agent: a, run: cat seed > dump; seq 200000 >> dump, input_files: { seed: "\${{ inputs.seed }}" }, output_files: dump }
  ends:
    each:
      in: [head, tail]
      parallel: true
      tasks:
        cut: { run: $CUT -1 dump > end, env: { CUT: "\${{ item }}" }, input_files: "\${{ tasks.dump.files }}", output_files: end }
  forged: { agent: a, run: "true", input_files: [{ name: in, bytes: 1, sha256: "${"a".repeat(64)}" }] }`;
  const server = await startServer({ files: { "f.yaml": flow, "seed.txt": "first\n" } });
  await Promise.all([startAgent(server, "a"), server.baton("apply", "f.yaml")]);
  const { stdout } = await server.baton("start", "f", "--input-file", "seed=seed.txt", "--wait", "--json");
  const { id, error } = JSON.parse(stdout);
  expect(error).toBe(NO_SUCH_FILE);
  const cut = (...words) => server.baton("files", id, "cut", "end", ...words);
  const [first, last, either] = await Promise.all([cut("--item", "0"), cut("--item", "1"), cut()]);
  expect([first.stdout, last.stdout]).toEqual(["first\n", "200000\n"]);
  expect(either.stderr).toContain("Choose one with --item");
});
