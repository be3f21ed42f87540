import { NO_MASK } from "../../src/expressions/mask.ts";

/** An executor's context that records what it is given. */
function recordingContext(overrides = {}) {
  const force = new AbortController();
  const logs = { stdout: "", stderr: "" };
  const handles = [];
  const context = {
    runId: "run-1",
    attemptId: "attempt-1",
    force: force.signal,
    mask: NO_MASK,
    log: async (stream, text) => {
      logs[stream] += text;
    },
    reserve: async () => {},
    keep: async (handle) => {
      handles.push(handle);
    },
    ...overrides,
  };
  return { context, logs, handles, force };
}

export function start(executor, input, overrides) {
  const abort = new AbortController();
  const recorded = recordingContext(overrides);
  return { ...recorded, abort, outcome: executor.run(input, abort.signal, recorded.context) };
}
