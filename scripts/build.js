import { createHash } from "node:crypto";
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { buildConsole } from "./build-console.js";
import { ROOT, runStep } from "./project.js";

const DIST = join(ROOT, "dist");
const STAMP = join(DIST, ".sources");
/** The code, and the declarations of the library's few public files. */
const PROJECTS = ["tsconfig.json", "tsconfig.library.json"];
/** Those that every `baton run` or `baton serve` loads, with all that they need. The rest stay in node_modules. */
const BUNDLED_PACKAGE =
  /^(@exodus\/bytes\/.+|acorn|acorn-walk|commander|fastest-levenshtein|lru-cache|p-limit|yaml|zod|zod\/mini|fastify|@fastify\/static|prom-client)$/;

/** Builds dist/, unless it was built from the same sources. Types are checked by `npm run lint`. */
export async function build() {
  const sources = hashSources();
  if (existsSync(STAMP) && readFileSync(STAMP, "utf8") === sources) return;
  const draft = join(DIST, `.draft-${process.pid}`);
  try {
    for (const project of PROJECTS)
      runStep(join(ROOT, "node_modules/.bin/tsc"), ["--project", project, "--noCheck", "--outDir", draft]);
    runStep(process.execPath, [join(ROOT, "scripts/declare-shapes.js"), draft]);
    await bundle(draft, "cli/main.js", "bundle/[name].js");
    await bundle(draft, "server/reader-process.js", "bundle/reader-[name].js");
    chmodSync(join(draft, "cli/main.js"), 0o755);
    await buildConsole(join(draft, "console"));
    publish(draft);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  writeFileSync(STAMP, sources);
}

function filesIn(folder) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return entries.map((entry) => join(entry.parentPath, entry.name).slice(folder.length + 1)).sort();
}

function hashSources() {
  const sources = ["src", "console", "schema", "scripts"].flatMap((folder) =>
    filesIn(join(ROOT, folder)).map((file) => join(folder, file)),
  );
  const hash = createHash("sha256");
  for (const file of [...sources, "package.json", "package-lock.json", ...PROJECTS]) {
    hash.update(`${file}\0`).update(readFileSync(join(ROOT, file)));
  }
  return hash.digest("hex");
}

/** Loading some 300 small modules took most of a short `baton run`, and of a reader's start. The other files in dist/ stay as compiled. */
async function bundle(draft, entry, chunkFileNames) {
  const rolldown = await import("rolldown");
  await rolldown.build({
    input: join(draft, entry),
    platform: "node",
    checks: { ineffectiveDynamicImport: false },
    external: (name, importer) => importer.startsWith(draft) && !/^[./]/.test(name) && !BUNDLED_PACKAGE.test(name),
    // Chunks lie as deep as the modules that they hold, so a path relative to one leads to the same place.
    output: {
      dir: draft,
      entryFileNames: entry,
      chunkFileNames,
      minifyInternalExports: false,
    },
  });
}

/** File by file, so that a server running from dist/ never finds one missing or half written. */
function publish(draft) {
  const built = new Set(filesIn(draft));
  for (const file of built) {
    mkdirSync(dirname(join(DIST, file)), { recursive: true });
    renameSync(join(draft, file), join(DIST, file));
  }
  // Another build's draft may vanish while it is read.
  for (const folder of readdirSync(DIST).filter((name) => !name.startsWith("."))) {
    for (const file of filesIn(join(DIST, folder)))
      if (!built.has(join(folder, file))) rmSync(join(DIST, folder, file), { force: true });
  }
}
