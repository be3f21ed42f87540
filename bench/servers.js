import { once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const READY_MS = 180_000;
const running = new Set();

/** Runs `work` while `child` serves. However that ends, the child is killed and `cleanUp` is called. */
export async function whileServing(child, work, cleanUp) {
  const kill = () => child.kill("SIGKILL");
  process.prependOnceListener("exit", kill);
  const cleanedUp = once(child, "exit").then(() => {
    process.off("exit", kill);
    return cleanUp?.();
  });
  const stop = () => {
    running.delete(stop);
    kill();
    return cleanedUp;
  };
  running.add(stop);
  try {
    return await work();
  } finally {
    await stop();
  }
}

/** Opens each of these inside the one before it, and gives `work` all that they gave. */
export function withAll([first, ...rest], work, opened = []) {
  return first ? first((value) => withAll(rest, work, [...opened, value])) : work(opened);
}

/** Gives `cleanUp` back, to be called once: by the caller, or else on Ctrl-C. */
export function alsoOnSignal(cleanUp) {
  let done;
  const stop = () => {
    done ??= cleanUp().finally(() => running.delete(stop));
    return done;
  };
  running.add(stop);
  return stop;
}

/** Ctrl-C leaves no server or database behind. */
export function exitOnSignals() {
  const exit = () => Promise.all([...running].map((stop) => stop())).finally(() => process.exit(130));
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, exit);
}

/** Resolves when `ask` first does. */
export async function untilReady(child, ask) {
  for (const startMs = performance.now(); ; await sleep(10)) {
    try {
      return await ask();
    } catch (cause) {
      if (child.exitCode !== null || performance.now() - startMs > READY_MS)
        throw new Error(`${child.spawnfile} did not come up: ${cause.message}`, { cause });
    }
  }
}

/** The most memory that a process has had resident. Linux only. */
export function peakMiB({ pid }) {
  return Number(/^VmHWM:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;
}
