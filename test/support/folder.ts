import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";

/** Takes what undoes a helper's work. The default suits a test; in `beforeAll`, collect them for `afterAll`. */
export type Defer = (cleanUp: () => void | Promise<void>) => void;

export function writeFiles(folder: string, files: Record<string, string>) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
}

export function tempFolder(files: Record<string, string> = {}, defer: Defer = onTestFinished) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "baton-test-")));
  defer(() => rmSync(folder, { recursive: true, force: true }));
  writeFiles(folder, files);
  return folder;
}
