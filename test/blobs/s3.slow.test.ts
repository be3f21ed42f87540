import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { openStoreAt } from "../../src/server/assemble-at.ts";
import { Bucket } from "../../src/server/s3/bucket.ts";
import { eventually, startAgent, startFlow } from "../agent/rig.ts";
import { baton } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";
import { describeS3, newPrefix } from "../support/s3.ts";
import { startServer } from "../support/server.ts";
import { chunksOf, countRows, EMPTY, hashOf, hashOfAll, sweepAll } from "./rig.ts";

const MIB = 1024 * 1024;
const HOME = { namespace: "default" };

function bucketAt(location, env) {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  return new Bucket(location, undefined, [1, 1]);
}

async function open(bucket) {
  const store = await openStoreAt(undefined);
  onTestFinished(() => store.close());
  const { blobs } = store;
  blobs.bucket = bucket;
  return {
    store,
    blobs,
    put: (bytes) =>
      blobs.put(blobs.upload("default"), Buffer.isBuffer(bytes) ? chunksOf(bytes) : bytes, DEFAULT_LIMITS),
    read: ({ sha256 }) => hashOfAll(blobs.read(HOME, sha256)),
    lapse() {
      blobs.now = () => Date.now() + 7_200_000;
      return sweepAll(store);
    },
  };
}

/** Stands before the bucket. `fault` may name what goes wrong with each request. */
async function inFront({ env }) {
  const way = { fault: (_request) => undefined };
  const server = createServer((from, back) => {
    const [{ method, headers, url }, fault] = [from, way.fault(from)];
    if (fault === "down") return void from.socket.destroy();
    if (fault === "flip") from.once("data", (chunk) => chunk[0]++);
    const onward = request(env.AWS_ENDPOINT_URL + url, { method, headers }, (answer) => {
      back.writeHead(answer.statusCode, answer.headers);
      if (fault === "cut") answer.once("data", (chunk) => back.write(chunk, () => back.destroy()));
      else answer.pipe(back);
    });
    from.pipe(onward.on("error", () => back.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return Object.assign(way, { env: { ...env, AWS_ENDPOINT_URL: `http://127.0.0.1:${server.address().port}` } });
}

test.each([
  ["https://bucket", {}, "s3://BUCKET/PREFIX"],
  ["s3://key:secret@bucket", {}, "s3://BUCKET/PREFIX"],
  ["s3://bucket/a/../b", {}, "s3://BUCKET/PREFIX"],
  ["s3://bucket", { AWS_SECRET_ACCESS_KEY: "" }, "needs the variables"],
  ["s3://bucket", { AWS_ENDPOINT_URL: "127.0.0.1:9000" }, "AWS_ENDPOINT_URL must be"],
])("%s with %j is refused", (location, env, message) => {
  expect(() => bucketAt(location, { AWS_ACCESS_KEY_ID: "a", AWS_SECRET_ACCESS_KEY: "b", ...env })).toThrow(message);
});

describeS3(() => {
  test("files of any size are stored once, and each of two stores deletes only its own", async () => {
    const prefix = await newPrefix();
    const [one, other] = [await open(bucketAt(prefix.location, prefix.env)), await open(bucketAt(prefix.location, {}))];
    const shared = Buffer.from("in both");
    for (const bytes of [shared, shared, ...[0, 8 * MIB, 33 * MIB + 1].map((size) => randomBytes(size))])
      expect(await one.read(await one.put(bytes))).toBe(hashOf(bytes));
    const kept = await other.put(shared);
    async function* cutShort() {
      yield randomBytes(9 * MIB);
      throw new Error("cut short");
    }
    await expect(one.put(cutShort())).rejects.toThrow("cut short");
    expect(await prefix.unfinished()).toHaveLength(1);
    await sweepAll(one.store);
    expect([(await prefix.objects()).length, await prefix.unfinished()]).toEqual([5, []]);
    await one.lapse();
    expect([(await prefix.objects()).length, await countRows(one.store)]).toEqual([1, EMPTY]);
    expect(await other.read(kept)).toBe(hashOf(shared));
  });

  test("faults on the way are mended, and an outage loses and forgets nothing", async () => {
    const prefix = await newPrefix();
    const way = await inFront(prefix);
    const { put, read, lapse, store, blobs } = await open(bucketAt(prefix.location, way.env));
    const faults = { PUT: ["flip", "down"], GET: [undefined, "cut", "cut", "cut", "down"] };
    way.fault = ({ method }) => faults[method]?.shift();
    const content = await put(randomBytes(9 * MIB));
    expect([await read(content), faults]).toEqual([content.sha256, { PUT: [], GET: [] }]);

    way.fault = () => "down";
    for (const call of [() => put(Buffer.from("a")), () => read(content)])
      await expect(call()).rejects.toThrow(`Cannot use the bucket ${prefix.location}: no answer`);
    await lapse();
    expect(await countRows(store)).toMatchObject({ blobs: 0, loose: 2 });
    blobs.bucket = bucketAt(prefix.location, prefix.env);
    await sweepAll(store);
    expect([await prefix.objects(), await countRows(store)]).toEqual([[], EMPTY]);
  });

  test("a file that is elsewhere or gone is named as that, and storing it again mends it", async () => {
    const prefix = await newPrefix();
    const { put, read, blobs } = await open(undefined);
    const early = await put(Buffer.from("early"));
    blobs.bucket = bucketAt(prefix.location, prefix.env);
    const bytes = Buffer.from("late");
    const late = await put(bytes);
    expect([await read(early), await blobs.warning()]).toEqual([early.sha256, undefined]);

    await prefix.requests.ask({ method: "DELETE", key: (await prefix.objects())[0] });
    await expect(read(late)).rejects.toThrow("has been deleted or changed");
    expect(await read(await put(bytes))).toBe(late.sha256);

    blobs.bucket = bucketAt("s3://another", {});
    await expect(read(late)).rejects.toThrow(`is in ${prefix.location}, and this server has --blobs s3://another.`);
    blobs.bucket = undefined;
    expect(await blobs.warning()).toContain(`this server has no --blobs. Start it with --blobs ${prefix.location}.`);
    expect(await blobs.held(HOME, [early.sha256, late.sha256])).toEqual([early.sha256]);
    expect(await read(await put(bytes))).toBe(late.sha256);

    expect(await bucketAt(prefix.location, { AWS_SECRET_ACCESS_KEY: "wrong" }).trouble()).toContain(
      "SignatureDoesNotMatch",
    );
  });

  test("a file passes from an agent through the bucket, whose keys no command gets, and a backup needs no bucket", async () => {
    const prefix = await newPrefix();
    const way = await inFront(prefix);
    const server = await startServer({ args: ["--blobs", prefix.location], env: way.env });
    await startAgent(server, "maker");
    const flow = `
tasks:
  make: { agent: maker, run: "echo made > f", output_files: [f] }
  use: { run: "cat g; env | grep -e AWS_ACCESS -e AWS_SECRET; true", input_files: { g: "\${{ tasks.make.files.f }}" } }`;
    const run = await startFlow(server, flow);
    expect([(await run.ended()).status, await run.log(), (await prefix.objects()).length]).toEqual([
      "succeeded",
      "made\n",
      1,
    ]);

    const cwd = tempFolder();
    const backUp = (env) => baton(["backup", "copy.db", "--data", server.data], { cwd, env });
    expect((await backUp({})).stderr).toContain("needs the variables AWS_ACCESS_KEY_ID");
    expect((await backUp(prefix.env)).stderr).toBe("");
    way.fault = () => "down";
    const copy = await openStoreAt(join(cwd, "copy.db"));
    onTestFinished(() => copy.close());
    expect(await hashOfAll(copy.blobs.read({ run: run.id }, hashOf("made\n")))).toBe(hashOf("made\n"));

    await eventually(async () => (await server.request("GET", "/health")).text.includes("Cannot use the bucket"));
    expect((await server.request("GET", "/actuator/health/readiness")).status).toBe(200);
  });
});
