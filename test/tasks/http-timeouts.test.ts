import { expect, test, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { commandExecutor } from "../../src/tasks/command/command.ts";
import { httpExecutor } from "../../src/tasks/http/http.ts";
import { sendHttp } from "../../src/tasks/http/send.ts";
import { play } from "../engine/harness.ts";
import { start } from "./context.ts";

vi.mock("../../src/tasks/http/send.ts");

test.each([
  ["", [30_000, 300_000]],
  [", timeout: 1h", [undefined, undefined]],
])("a request%s waits this long to connect and through silence: %j", async (setting, expected) => {
  const { input } = (await play(`tasks: { a: { http: "http://localhost/"${setting} } }`)).latest("a");
  await start(httpExecutor({ limits: DEFAULT_LIMITS }), input).outcome;
  const [, { connectTimeoutMs, readTimeoutMs }] = vi.mocked(sendHttp).mock.lastCall;
  expect([connectTimeoutMs, readTimeoutMs]).toEqual(expected);
});

test("the slots are limits", () => {
  const limits = { ...DEFAULT_LIMITS, httpSlots: 2, commandSlots: 3 };
  expect([httpExecutor({ limits }).slots, commandExecutor({ limits }).slots]).toEqual([2, 3]);
});
