import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));

/** Runs a step of the setup. What it prints goes to stderr, since stdout may be for one JSON document. */
export function runStep(command, args, cwd = ROOT) {
  const { status, error } = spawnSync(command, args, { cwd, stdio: ["ignore", 2, 2] });
  if (status !== 0) throw new Error(`"${command} ${args.join(" ")}" failed`, { cause: error });
}
