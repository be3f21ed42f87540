import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { fillUrl, partsOf, shownUrl } from "../../src/triggers/secret-url.ts";
import { problemsOf } from "../flow/problems.ts";
import { ECHO, MESSAGE, openBrokered } from "./brokered.ts";

test("a body is JSON if it is that, and otherwise text", async () => {
  const rig = await openBrokered();
  await rig.apply("f", `triggers: { t: { ${MESSAGE} } }\n${ECHO}`);
  rig.broker.send('\ufeff{"n":12345678901234567890,"x":1.0}', { key: "k", headers: { a: "b" } });
  rig.broker.send("{plain");
  rig.broker.send("");
  rig.broker.send(Buffer.from("café", "latin1"), { headers: { "Content-Type": "text/plain; charset=iso-8859-1" } });
  rig.broker.send(Buffer.from('\ufeff["ü"]', "utf16le"));
  rig.broker.send(gzipSync("[1]"), { headers: { "content-encoding": "gzip" }, id: null });
  await rig.drained();
  const runs = await rig.wholeRuns();
  const got = Object.fromEntries(runs.map(({ output }) => [output.got.id, output.got.body]));
  expect(got).toMatchObject({ m2: "{plain", m3: null, m4: "café", m5: ["ü"], null: [1] });
  const first = runs.find(({ output }) => output.got.id === "m1");
  expect((await rig.request("GET", `/v1/runs/${first.id}`)).text).toContain(
    '{"body":{"n":12345678901234567890,"x":1.0},"key":"k","headers":{"a":"b"},"id":"m1"}',
  );
});

test.each([
  ["{ url: 'ftp://host', topic: a }", "must begin with kafka://"],
  ["{ url: 'amqp://', topic: a }", "The URL must"],
  ["{ url: 'amqp://host:99999', topic: a }", "The URL must"],
  ["{ url: 'amqp://u:${{ secrets.p }}@host' }", 'AMQP needs a "topic"'],
  ["{ url: '${{ inputs.url }}', topic: a }", "The only expression"],
  ["{ url: 'amqp://host', topic: '${{ inputs.a }}' }", "fixed text"],
  ["{ url: 'amqp://host', topic: a, max_running: 0 }", "max_running"],
])("%s is refused", (settings, words) => {
  const problems = problemsOf(`triggers: { t: { message: ${settings} } }\n${ECHO}`);
  expect(problems.map(({ message }) => message)).toEqual([expect.stringContaining(words)]);
});

test("a secret may be a whole URL, or a password with any character", () => {
  const server = { secret: (name) => ({ all: "amqp://u:p@host\n", raw: "a/b@c%", encoded: "a%2Fb" })[name] };
  expect(fillUrl("${{ secrets.all }}", server)).toBe("amqp://u:p@host");
  expect(fillUrl("amqp://u:${{secrets.raw}}@host/v", server)).toBe("amqp://u:a%2Fb%40c%25@host/v");
  expect(fillUrl("amqp://u:${{ secrets['encoded'] }}@host", server)).toBe("amqp://u:a%2Fb@host");
  for (const password of ["50%ab", "a%41@b", "a%20 b"])
    expect(partsOf(fillUrl("amqp://u:${{ secrets.a }}@host", { secret: () => password })).password).toBe(password);
  expect(() => fillUrl("${{ secrets.none }}", server)).toThrow('There is no secret "none"');
  expect(shownUrl("amqps://u:p@ss@host/v?ssl-ca=/ca.pem")).toBe("amqps://host/v");
});
