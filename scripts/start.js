import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { ROOT } from "./project.js";
import "./setup.js";

const CLI = join(ROOT, "dist/cli/main.js");
const args = process.argv.slice(2);

// npm runs scripts in the package's folder, but paths are relative to where the user is.
process.chdir(process.env.INIT_CWD ?? ".");
// This comes from our .npmrc, and would silence npm in a flow's commands too.
if (process.env.npm_config_loglevel === "silent") delete process.env.npm_config_loglevel;
// The command runs in this process, so that signals and the exit code need no passing on.
if (args.length === 0) process.argv.push("serve", "--flows", join(ROOT, "examples"));
await import(pathToFileURL(CLI).href);

if (args.length === 0 && !process.exitCode) {
  console.log("\nRunning examples/hello.yaml:\n");
  // It must reach the server just started, whichever one the user's variables name.
  const env = { ...process.env, BATON_SERVER: "", BATON_KEY: "" };
  await once(spawn(process.execPath, [CLI, "start", "hello", "--wait"], { env, stdio: "inherit" }), "exit");
  console.log('\nStill serving; Ctrl-C stops it. In another terminal, try "npm start -- runs".');
}
