import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { publishUrl } from "../../src/server/data-folder.ts";
import { tempFolder } from "../support/folder.ts";

test("server.url names a server as long as one of those that share the folder is going", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const file = join(tempFolder(), "server.url");
  const [first, second, third] = ["one", "two", "three"].map((url) => publishUrl(file, url));
  first();
  expect(readFileSync(file, "utf8")).toBe("three\n");
  third();
  vi.advanceTimersByTime(1000);
  expect(readFileSync(file, "utf8")).toBe("two\n");
  second();
  expect(() => readFileSync(file)).toThrow("ENOENT");
});
