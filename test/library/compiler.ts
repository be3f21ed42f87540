import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../scripts/project.js";
import { startProcess } from "../support/cli.ts";
import { type Defer, tempFolder } from "../support/folder.ts";

const COMPILER = { strict: true, skipLibCheck: false, module: "nodenext", lib: ["es2022"], types: ["node"] };

/** The compiler sees the package's declarations alone, so that a type from anywhere else is an error. */
export function compile(files: Record<string, string>, args: string[], defer?: Defer) {
  const settings = {
    "tsconfig.json": JSON.stringify({ compilerOptions: COMPILER }),
    "package.json": '{ "type": "module" }',
  };
  const project = tempFolder({ ...settings, ...files }, defer);
  const installed = join(project, "node_modules/baton-engine");
  cpSync(join(ROOT, "dist/library"), join(installed, "dist/library"), {
    recursive: true,
    filter: (file) => !file.endsWith(".js"),
  });
  cpSync(join(ROOT, "package.json"), join(installed, "package.json"));
  mkdirSync(join(project, "node_modules/@types"));
  symlinkSync(join(ROOT, "node_modules/@types/node"), join(project, "node_modules/@types/node"));
  return startProcess(join(ROOT, "node_modules/.bin/tsc"), args, { cwd: project, defer }).ended;
}
