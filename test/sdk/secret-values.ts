import { expect } from "vitest";
import { conductorApi, simple } from "../conductor/api.ts";
import { startServer } from "../support/server.ts";
import { startWithPrinted } from "./variables.ts";

/** Values that one SDK's way of writing a body would have read as another's. */
const VALUES = {
  plain: "hunter2-hunter2",
  "Pem-Key": "-----BEGIN-----\r\nabc\n-----END-----\n",
  json: '{"user":"ops","password":"a\\"b"}',
  quoted: '"in quotes"',
  last_quote: 'ends with ""',
  backslashes: "C:\\new\\table\\",
  number: "12345678",
  wide: " pässwörd 世界 😀 ",
};

/** Has a program on an SDK store, test for, list and delete secrets, and checks that a task gets them as they were. */
export async function manageSecrets(command: string[]) {
  const server = await startServer({ files: { "values.json": JSON.stringify({ ...VALUES, gone: "for a moment" }) } });
  const { code, stdout, stderr } = await (await startWithPrinted(server, [...command, "values.json"])).ended;
  expect(code, stderr).toBe(0);
  const [before, after, names, refusal] = JSON.parse(stdout.trim().split("\n").at(-1));
  expect([before, after, names.sort()]).toEqual([true, false, Object.keys(VALUES).sort()]);
  expect(refusal).toContain("gives no secret's value back");

  const api = conductorApi(server.request);
  const references = Object.keys(VALUES).map((name) => [name, `\${workflow.secrets.${name}}`]);
  await api.run([simple("job", { inputParameters: Object.fromEntries(references) })]);
  expect((await api.poll("job")).inputData).toEqual(VALUES);
}
