import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { ROOT } from "./project.js";

/** Builds the console into a folder, each asset also gzipped. */
export async function buildConsole(outDir) {
  const { build } = await import("vite");
  // Under a test runner, Vite would otherwise take React's development build.
  const mode = process.env.NODE_ENV;
  process.env.NODE_ENV = "production";
  try {
    await build({
      root: join(ROOT, "console"),
      configFile: false,
      logLevel: "error",
      build: { outDir, emptyOutDir: true, modulePreload: { polyfill: false }, reportCompressedSize: false },
    });
  } finally {
    if (mode === undefined) delete process.env.NODE_ENV;
    else process.env.NODE_ENV = mode;
  }
  for (const name of readdirSync(join(outDir, "assets"))) {
    const file = join(outDir, "assets", name);
    writeFileSync(`${file}.gz`, gzipSync(readFileSync(file)));
  }
}
