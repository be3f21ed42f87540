import { createHmac } from "node:crypto";
import { deflateRawSync, gzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { openRig } from "./rig.ts";

const FORM = "application/x-www-form-urlencoded";
const MULTIPART = "multipart/form-data; boundary=B";
const latin1 = (text: string): Buffer => Buffer.from(text, "latin1");
const part = (head: string, content: string): string =>
  `--B\r\nContent-Disposition: form-data; ${head}\r\n\r\n${content}\r\n`;

async function hooked() {
  vi.stubEnv("BATON_SECRET_HUB", "sesame");
  onTestFinished(() => void vi.unstubAllEnvs());
  const rig = await openRig();
  const tasks = 'tasks: { a: { set: { a: 1 } } }\noutputs: { fired: "${{ trigger }}" }';
  await rig.apply("f", `triggers: { push: { webhook: { secret: hub } } }\n${tasks}`);
  const post = (payload, type, headers = {}) => {
    const signature = `sha256=${createHmac("sha256", "sesame").update(payload).digest("hex")}`;
    const sent = { "content-type": type, "x-hub-signature-256": signature, ...headers };
    return rig.app.inject({ method: "POST", url: "/v1/hooks/f/push", payload, headers: sent });
  };
  return { rig, post };
}

test("a body is read by its coding, type and charset", async () => {
  const { rig, post } = await hooked();
  const parts = [
    part('name="tag"', "a"),
    part('name="tag"', "b\n"),
    part('name="price"\r\nContent-Type: text/plain; charset=windows-1252', "5 \x80"),
    part('name="list"; filename="\xc3\xa9.csv"\r\nContent-Type: text/csv', "a\r\n1"),
    part('name="logo"; filename="l.png"\r\nContent-Type: image/png', "\x89PNG"),
  ];
  const cases = [
    [gzipSync('{"a":"é"}'), "application/json", "gzip", { a: "é" }],
    [deflateRawSync("a=1"), FORM, "deflate", { a: "1" }],
    [latin1('"5 \x80"'), "application/json; charset=windows-1252", "identity", "5 €"],
    [
      "n=M%FCller+%80&&n=100%&e&q=a=b",
      `${FORM}; charset=windows-1252`,
      "",
      { n: ["Müller €", "100%"], e: "", q: "a=b" },
    ],
    ["payload=%7B%22a%22%3A%22%C3%A9%22%7D", FORM, "", { a: "é" }],
    ['{"a":"%FC"}', FORM, "", { a: "%FC" }],
    [
      gzipSync(latin1(`${parts.join("")}--B--\r\n`)),
      MULTIPART,
      "x-gzip",
      {
        tag: ["a", "b\n"],
        price: "5 €",
        list: { filename: "é.csv", type: "text/csv", body: "a\r\n1" },
        logo: { filename: "l.png", type: "image/png", body_base64: "iVBORw==" },
      },
    ],
  ];
  for (const [payload, type, coding] of cases) {
    const { statusCode, body } = await post(payload, type, { "content-encoding": coding, "x-name": "\xc3\xa9" });
    expect(statusCode, body).toBe(201);
    await rig.clock.pass(1);
  }
  const fired = (await rig.runs("f")).map(({ output }) => output.fired);
  expect(fired.map(({ body }) => body)).toEqual(cases.map((each) => each[3]));
  expect(fired[0].headers["x-name"]).toBe("é");
});

test("a body that cannot be read starts nothing, and the answer and the record say why", async () => {
  const { rig, post } = await hooked();
  const cases = [
    [latin1('{"a":"M\xfcller"}'), "application/json", "", "is not UTF-8 text"],
    ["a=M%FCller", FORM, "", "is not UTF-8 text"],
    [latin1(`${part('name="a"', "\xfc")}--B--`), MULTIPART, "", 'the field "a" is not UTF-8 text'],
    [part('name="a"', "cut short"), MULTIPART, "", "cannot be read as a multipart form"],
    ["a", "multipart/form-data", "", "no boundary"],
    [gzipSync("{}").subarray(0, 12), "application/json", "gzip", "is not valid gzip"],
    [gzipSync(Buffer.alloc(DEFAULT_LIMITS.payloadBytes + 1)), "text/plain", "gzip", "payload-bytes"],
    ["{}", "application/json", "zstd", "compressed with zstd"],
  ];
  for (const [payload, type, coding, cause] of cases) {
    const answer = await post(payload, type, { "content-encoding": coding });
    expect(answer.json()).toEqual({ status: 400, message: expect.stringContaining(String(cause)) });
  }
  expect(await rig.runs("f")).toEqual([]);
  expect(await rig.record("f/push")).toMatchObject(
    cases.map((each) => ({ outcome: "failed", reason: expect.stringContaining(String(each[3])) })),
  );
});

test("GitHub's ping is answered and recorded, and starts no run", async () => {
  const { rig, post } = await hooked();
  const headers = { "x-github-event": "ping", "x-github-delivery": "d1" };
  expect((await post("{}", "application/json", { ...headers, "x-hub-signature-256": "" })).statusCode).toBe(401);
  const answer = await post('{"zen":"Hello"}', "application/json", headers);
  expect([answer.statusCode, answer.json(), await rig.runs("f")]).toEqual([200, { run: null, repeated: false }, []]);
  expect(await rig.record("f/push")).toMatchObject([
    { outcome: "skipped", subject: "d1", reason: expect.stringContaining("ping") },
  ]);
});
