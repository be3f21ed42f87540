import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT } from "../../scripts/project.js";
import { type Defer, tempFolder } from "./folder.ts";

/** Loads one of the files in CONTRIBUTING.md as if it lay where its first line says. */
export function importBlock(path, defer?: Defer) {
  const page = readFileSync(join(ROOT, "CONTRIBUTING.md"), "utf8");
  const [code] = page.split(`// ${path}\n`)[1].split("```");
  const file = join(tempFolder({}, defer), "block.ts");
  writeFileSync(
    file,
    code.replace(/(?<=from ")\.[^"]*/g, (relative) => join(ROOT, dirname(path), relative)),
  );
  return import(file);
}
