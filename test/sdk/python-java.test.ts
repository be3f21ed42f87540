import { beforeAll, describe, expect, test } from "vitest";
import { conductorApi, simple } from "../conductor/api.ts";
import { deferToSuiteEnd } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";
import { manageSecrets } from "./secret-values.ts";
import { JAVA, PYTHON } from "./toolchains.ts";
import { inNamespace, startWithoutKey, startWithPrinted } from "./variables.ts";

const INSTALL_MS = 10 * 60_000;
const WORK_MS = 4 * 60_000;
/** As text, since JavaScript would round the first and write the second as an integer. */
const INPUT = '{"serial":9223372036854775801,"ratio":2.0,"text":"世界 😀"}';

const count = (taskReferenceName, from) =>
  simple("count", {
    taskReferenceName,
    inputParameters: Object.fromEntries(["serial", "ratio", "text"].map((key) => [key, `\${${from}.${key}}`])),
  });

for (const [language, toolchain, types] of [
  ["Python", PYTHON, "int float"],
  ["Java", JAVA, "Long Double"],
]) {
  const isSkipped = !toolchain.isPresent && !process.env.CI;
  if (isSkipped) console.warn(`Skipping the ${language} SDK's tests, which need ${toolchain.needs}.`);

  describe.skipIf(isSkipped)(`the ${language} SDK`, { timeout: WORK_MS }, () => {
    const defer = deferToSuiteEnd();
    let programs: { worker: string[]; secrets: string[] };
    beforeAll(async () => {
      if (!toolchain.isPresent) throw new Error(`These tests need ${toolchain.needs}`);
      programs = await toolchain.install({ cwd: tempFolder({}, defer), defer });
    }, INSTALL_MS);

    async function completeWorkflow(server, start) {
      const api = conductorApi(server.request);
      await api.defineTasks({ name: "count", retryCount: 0 });
      await api.define([count("first", "workflow.input"), count("second", "first.output")]);
      const id = await api.call("POST", "/workflow/w", INPUT);
      const worker = await start(server, programs.worker);
      await worker.printed(/^Started$/m);
      await server.request("GET", `/v1/runs/${id}?waitMs=60000`);

      const printed = worker.output.stdout + worker.output.stderr;
      expect(await api.outline(id), printed).toBe("COMPLETED first:COMPLETED second:COMPLETED");
      const { body, text } = await api.send("GET", `/workflow/${id}?includeTasks=false`);
      expect(body.output).toMatchObject({ text: "世界 😀!!", types });
      expect(text).toMatch(/"serial":9223372036854775805[,}]/);
      expect(text).toMatch(/"ratio":8\.0[,}]/);
    }

    test("a worker completes a workflow with the printed variables, keeping a 64-bit integer and a whole float", async () => {
      await completeWorkflow(await startServer(), startWithPrinted);
    });

    test("it does the same with no key, on a server with --anonymous-conductor", async () => {
      await completeWorkflow(await startServer({ args: ["--anonymous-conductor"] }), startWithoutKey);
    });

    test("it does the same in a namespace, with only its key", async () => {
      await completeWorkflow(...(await inNamespace(await startServer())));
    });

    test("it sets, tests for, lists and deletes secrets", () => manageSecrets(programs.secrets));
  });
}
