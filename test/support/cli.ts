import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { build } from "../../scripts/build.js";
import { ROOT } from "../../scripts/project.js";
import type { Defer } from "./folder.ts";

await build();

export const CLI = join(ROOT, "dist/cli/main.js");
const STOP_GRACE_MS = 5000;

export interface ProcessOptions {
  cwd: string;
  env?: Record<string, string>;
  defer?: Defer;
  /** Another build's `baton`. */
  cli?: string;
}

/** Starts a program without the settings of whoever runs the tests. It is ended when the test is. */
export function startProcess(command: string, args: string[], { cwd, env, defer = onTestFinished }: ProcessOptions) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(BATON_|NO_COLOR|npm_lifecycle|INIT_CWD)/.test(name),
  );
  const child = spawn(command, args, { cwd, env: { ...Object.fromEntries(inherited), ...env } });
  const output = { stdout: "", stderr: "" };
  const news = new EventEmitter();
  let isClosed = false;
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
      news.emit("news");
    });
  }
  const ended = once(child, "close").then(([code]) => {
    isClosed = true;
    news.emit("news");
    return { code: code as number | null, ...output };
  });
  defer(async () => {
    child.kill("SIGTERM");
    const timer = setTimeout(() => child.kill("SIGKILL"), STOP_GRACE_MS);
    await ended;
    clearTimeout(timer);
  });

  /** Resolves with the match once the program has printed it, on either stream. */
  async function printed(pattern: RegExp) {
    for (;;) {
      const match = pattern.exec(output.stdout) ?? pattern.exec(output.stderr);
      if (match) return match;
      if (isClosed) throw new Error(`It ended without printing ${pattern}:\n${output.stdout}\n${output.stderr}`);
      await once(news, "news");
    }
  }
  return { child, output, ended, printed };
}

export function startBaton(args: string[], options: ProcessOptions) {
  // Node reads a machine's extra certificates at each start, which is a third of a short command's time.
  return startProcess(process.execPath, [options.cli ?? CLI, ...args], {
    ...options,
    env: { NODE_EXTRA_CA_CERTS: "", ...options.env },
  });
}

/** Runs the built command to its end. */
export function baton(args: string[], options: ProcessOptions) {
  return startBaton(args, options).ended;
}
