import { readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/project.js";

const read = (file) => readFileSync(join(ROOT, file), "utf8");
const manifest = JSON.parse(read("package.json"));
/** An import that is not only of types, a dynamic one, or a `require`. */
const IMPORT = /(?:^(?:import|export) (?!type )(?:[\w\s{},*]+ from )?|\b(?:import|require)\()"([^".#][^"]*)"/gm;

test("the source loads no package that an install would lack", () => {
  const files = readdirSync(join(ROOT, "src"), { recursive: true }).filter((name) => name.endsWith(".ts"));
  const loaded = files
    .flatMap((file) => [...read(join("src", file)).matchAll(IMPORT)])
    .filter(([, specifier]) => !isBuiltin(specifier))
    .map(([, specifier]) => /^(@[^/]+\/)?[^/]+/.exec(specifier)[0]);
  expect(loaded).toEqual(expect.arrayContaining(["fastify", "croner", "picomatch"]));
  expect(loaded.filter((name) => !(name in manifest.dependencies))).toEqual([]);
});

test("no page has a command that would fetch a package of our name from the registry", () => {
  const pages = readdirSync(join(ROOT, "docs")).filter((name) => name.endsWith(".md"));
  const fetches = /\b(npx|npm (i|install|add|exec)) +(-\S+ +)*baton(-engine)?(?![\w-])/;
  for (const page of ["README.md", ...pages.map((name) => `docs/${name}`)])
    expect(read(page), page).not.toMatch(fetches);
});
