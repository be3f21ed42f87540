import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { commandExecutor } from "../../src/tasks/command/command.ts";
import { tempFolder } from "../support/folder.ts";
import { start } from "./context.ts";

async function run(command, parse?) {
  const executor = commandExecutor({ workDir: tempFolder(), limits: DEFAULT_LIMITS });
  const { outcome, logs } = start(executor, { run: command, parse, graceMs: 1000 });
  return { ...(await outcome), logs };
}

test.each(["text", "lines", "json", "csv"])("parse: %s refuses what is not UTF-8", async (parse) => {
  const { status, output, error } = await run(String.raw`printf '"M\374ller"'`, parse);
  expect([status, output]).toEqual(["failed", undefined]);
  expect(error).toMatch(/^The command's stdout is not UTF-8 text\. .*iconv/);
});

test("so does $BATON_OUTPUT", async () => {
  const { error } = await run(String.raw`printf '"M\374ller"' >"$BATON_OUTPUT"`);
  expect(error).toContain("$BATON_OUTPUT is not UTF-8 text");
});

test("bytes that nobody parses fail nothing, and the log and the error keep them", async () => {
  const print = String.raw`printf 'M\374ller \303\251\342\202'`;
  const shown = String.raw`M\xFCller é\xE2\x82`;
  expect(await run(`${print}; ${print} >&2`)).toMatchObject({
    status: "succeeded",
    logs: { stdout: shown, stderr: shown },
  });
  expect(await run(`${print}; echo 1 >"$BATON_OUTPUT"`, "json")).toMatchObject({ status: "succeeded", output: 1 });
  expect((await run(`${print} >&2; exit 3`, "text")).error).toBe(`The command exited with code 3: ${shown}`);
});

test("characters are whole across chunks, and a U+FFFD that was printed is text", async () => {
  const { output, logs } = await run("yes 漢字 | head -n 50000", "lines");
  expect([output.length, new Set(output), logs.stdout]).toEqual([50_000, new Set(["漢字"]), "漢字\n".repeat(50_000)]);
  expect((await run(String.raw`printf '\357\273\277a\n\357\277\275'`, "csv")).output).toEqual([{ a: "\ufffd" }]);
});
