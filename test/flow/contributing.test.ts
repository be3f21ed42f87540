import { join } from "node:path";
import { expect, test } from "vitest";
import { VERBS } from "../../src/flow/verbs/table.ts";
import { importBlock } from "../support/contributing.ts";
import { tempFolder } from "../support/folder.ts";

test("the verb that CONTRIBUTING.md adds works", async () => {
  VERBS.checksum = (await importBlock("src/flow/verbs/checksum.ts")).checksum;
  const { checksumExecutor } = await importBlock("src/tasks/checksum.ts");
  // The loader reads the table as it is imported.
  const { play } = await import("../engine/harness.ts");
  const file = join(tempFolder({ "abc.txt": "abc" }), "abc.txt");
  const played = await play('inputs: { file: }\ntasks: { a: { checksum: "${{ inputs.file }}" } }', { input: { file } });
  const { job, input } = played.latest("a");
  expect(job.executor).toBe("checksum");
  expect((await checksumExecutor.run(input, new AbortController().signal)).output).toEqual({
    sha256: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
  });
});
