import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { BlobError } from "../../src/store/blobs/content.ts";
import { commandExecutor } from "../../src/tasks/command/command.ts";
import { baton } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";
import { openSmtp } from "../support/smtp.ts";
import { start } from "./context.ts";

const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");
const referenceTo = (name, text) => ({ name, bytes: Buffer.byteLength(text), sha256: sha256(text) });

async function run(flow, args = []) {
  const cwd = tempFolder({ "f.yaml": flow });
  const { stdout, stderr } = await baton(["run", "f.yaml", "--json", ...args], { cwd });
  expect(readdirSync(cwd), stderr).toEqual(["f.yaml"]);
  expect(stdout).toContain("attempts");
  return JSON.parse(stdout);
}

async function serve(answer) {
  const server = createServer(answer).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

test("items and branches that use one path each get their own file", async () => {
  const { output, error } = await run(`
tasks:
  make:
    run: mkdir -p out/deep; printf a > out/a.txt; printf b > out/deep/b.txt; printf c > out/.hidden; printf d > d.bin; touch .e.bin
    output_files: [./out, "*.bin"]
  twice:
    each:
      in: \${{ Object.values(tasks.make.files) }}
      parallel: true
      tasks:
        double: { run: sleep 0.2; cat in in > out, input_files: { in: "\${{ item }}" }, output_files: out }
        give: { script: return tasks.double.files.out }
  fork: { split: {} }
  left: { run: sleep 0.2; cat x, parse: text, input_files: { x: "\${{ tasks.twice.output[0] }}" } }
  right: { run: sleep 0.2; cat x, parse: text, input_files: { x: "\${{ tasks.twice.output[1] }}" } }
  both: { join: fork }
edges: [make -> twice, twice -> fork, fork -> left, fork -> right, left -> both, right -> both]
outputs: { made: "\${{ tasks.make.files }}", twice: "\${{ tasks.twice.output }}", both: "\${{ tasks.both.output }}" }
`);
  expect(output, error).toEqual({
    made: {
      "d.bin": referenceTo("d.bin", "d"),
      "out/.hidden": referenceTo(".hidden", "c"),
      "out/a.txt": referenceTo("a.txt", "a"),
      "out/deep/b.txt": referenceTo("b.txt", "b"),
    },
    twice: ["dd", "cc", "aa", "bb"].map((text) => referenceTo("out", text)),
    both: { left: "dd", right: "cc" },
  });
});

test("a reply past the payload limit is kept, sent on through a redirect, and mailed", async () => {
  const [content, smtp, got] = [Buffer.from("\0\xffZoë\r\n".repeat(100_000)), await openSmtp(), []];
  const url = await serve(async (request, reply) => {
    const body = await buffer(request);
    if (request.url === "/get") return reply.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(content));
    got.push([request.method, request.headers["content-type"], sha256(body)]);
    reply.writeHead(request.url === "/old" ? 307 : 204, { location: "/new" }).end();
  });
  const flow = `
inputs: { name: { default: "<b>'A&B'</b>\\r\\nBcc: eve@example.com" } }
tasks:
  get: { http: { url: "${url}/get", save_as: in/data.bin } }
  put: { http: { url: "${url}/old", file: "\${{ tasks.get.files['in/data.bin'] }}" } }
  tell:
    mail:
      to: ann@example.com
      subject: Data
      html: <p>\${{ inputs.name }}</p>
      attach: ["\${{ tasks.get.files['in/data.bin'] }}", "\${{ { ...tasks.get.files['in/data.bin'], name: inputs.name } }}"]
`;
  const mailing = ["--smtp-url", smtp.smtpUrl, "--mail-from", smtp.mailFrom];
  expect(await run(flow, [...mailing, "--limit", "payload-bytes=10000"])).toMatchObject({ error: null });
  expect(got).toEqual(Array(2).fill(["POST", "application/octet-stream", sha256(content)]));
  const [{ html, attachments, recipients }] = smtp.mails;
  expect([recipients, html.split("\n")[0].trim()]).toEqual([
    ["ann@example.com"],
    "<p>&lt;b&gt;&#39;A&amp;B&#39;&lt;/b&gt;",
  ]);
  expect(attachments.map(({ filename, content }) => [filename, sha256(Buffer.from(content))])).toEqual([
    ["data.bin", sha256(content)],
    ["<b>'A&B'<_b>__Bcc: eve@example.com", sha256(content)],
  ]);
});

test("a timeout reaches a download, a cut one keeps nothing, and no request is made for a forged file", async () => {
  const paths = [];
  const url = await serve((request, reply) => {
    paths.push(request.url);
    reply.writeHead(200, { "content-length": 100 }).write("part", () => request.url === "/cut" && reply.destroy());
  });
  const { attempts } = await run(`
tasks:
  cut: { http: { url: "${url}/cut", save_as: a } }
  forged: { http: { url: "${url}/forged", file: ${JSON.stringify(referenceTo("x", "part"))} } }
  slow: { http: { url: "${url}/slow", save_as: a }, timeout: 500ms }
edges: [{ from: cut, to: forged, on: failed }, { from: forged, to: slow, on: failed }]
`);
  expect(attempts.map(({ error }) => error)).toEqual([
    expect.stringContaining("other side closed"),
    'The file "x" cannot be read: it does not exist, or whoever passed it to this run may not read it',
    "Timed out after 500ms",
  ]);
  expect(paths).not.toContain("/forged");
});

function command(input, files = {}) {
  const [workDir, outside] = [tempFolder(), tempFolder({ kept: "mine" })];
  const store = {
    keep: async (open) => referenceTo("", await buffer(open())),
    async *read() {
      yield Buffer.from("new");
    },
    ...files,
  };
  const executor = commandExecutor({ workDir, limits: DEFAULT_LIMITS });
  const begin = (more) =>
    start(executor, { graceMs: 0, run: "true", env: { OUT: outside }, ...more }, { files: store });
  return { outside, folder: join(workDir, "run-1"), begin, run: (more) => begin({ ...input, ...more }).outcome };
}

const NEW = referenceTo("new", "new");

test.each([
  [{ inputFiles: { "../x": NEW } }, '"../x" in "input_files" must be a path inside'],
  [{ inputFiles: [{ ...NEW, name: "/tmp/x" }] }, '"/tmp/x" in "input_files" must be a path inside'],
  [{ inputFiles: { "out/deep/x": NEW } }, 'A link leads "out" out of the run\'s folder'],
  [{ inputFiles: { x: "text" } }, '"x" in "input_files" must be a file\'s reference'],
  [{ inputFiles: { x: { ...NEW, bytes: 2 } } }, "does not have the 2 bytes of its reference"],
  [{ outputFiles: "out/*" }, 'A link leads "out/kept" out of'],
  [{ outputFiles: "link" }, 'A link leads "link" out of'],
  [{ outputFiles: "pipe" }, '"pipe" cannot be kept. It is not an ordinary file'],
  [{ outputFiles: ["*.csv"] }, '"*.csv" in "output_files" matches no file in'],
])("%j fails, and touches nothing outside", async (input, error) => {
  const { run, outside } = command({});
  await run({ run: 'ln -s "$OUT" out; ln -s "$OUT/kept" link; mkfifo pipe' });
  expect(await run(input)).toMatchObject({ status: "failed", error: expect.stringContaining(error) });
  expect(readdirSync(outside)).toEqual(["kept"]);
});

test("a link in a file's place is replaced, and a command with a cwd of its own is told where its files are", async () => {
  const { run, outside } = command({});
  await run({ run: 'ln -s "$OUT/kept" x' });
  const given = { run: 'cat kept "$BATON_FILES_DIR/x"', cwd: outside, parse: "text", inputFiles: { x: NEW } };
  expect(await run(given)).toMatchObject({ status: "succeeded", output: "minenew" });
  expect(existsSync(join(outside, "x"))).toBe(false);
});

test("a command waits for a bucket that is down, and is not to be tried again if that is cut short", async () => {
  let tries = 0;
  const keep = async (open) => {
    if (++tries !== 2) throw new BlobError("bucket", "The bucket is down.");
    return referenceTo("x", await buffer(open()));
  };
  const { begin, folder } = command({}, { keep });
  const input = { run: "echo once >> x", outputFiles: "x" };
  expect(await begin(input).outcome).toMatchObject({ files: { x: referenceTo("x", "once\n") } });
  const { outcome, abort, logs } = begin(input);
  await expect.poll(() => logs.stderr, { timeout: 20_000 }).toContain("Waiting to store the files: The bucket is down");
  abort.abort();
  expect(await outcome).toMatchObject({ status: "failed", final: true, error: expect.stringContaining(folder) });
  expect(readFileSync(join(folder, "x"), "utf8")).toBe("once\nonce\n");
});
