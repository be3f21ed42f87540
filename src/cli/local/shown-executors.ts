import type { Limits } from "../../expressions/limits.ts";
import { AttemptLog } from "../../runtime/dispatch/attempt-log.ts";
import type { Executor, ExecutorContext } from "../../tasks/executor.ts";
import type { Progress } from "./progress.ts";

/**
 * Shows what executors print, cut at the same limit as a stored log. A slow reader slows the command down instead of
 * filling memory, but holds up no cancel. Output goes to the store as well only if `isStored`.
 */
export function showOutput(
  executors: Record<string, Executor>,
  progress: Progress,
  limits: Limits,
  isStored: boolean,
): Record<string, Executor> {
  const show = (executor: Executor): Executor => ({
    ...executor,
    get slots() {
      return executor.slots;
    },
    folders: undefined,
    recover: executor.recover?.bind(executor),
    close: executor.close?.bind(executor),
    async run(input, signal, context) {
      let stopWaiting = (): void => {};
      signal.addEventListener("abort", () => stopWaiting());
      const shown = new AttemptLog(
        limits,
        (chunks) =>
          new Promise<void>((resolve) => {
            stopWaiting = resolve;
            void progress.output(context.attemptId, chunks).then(resolve);
            if (signal.aborted) resolve();
          }),
        context.mask,
      );
      const log: ExecutorContext["log"] = async (stream, text) => {
        await Promise.all([shown.write(stream, text), isStored && context.log(stream, text)]);
      };
      return executor.run(input, signal, { ...context, log }).finally(() => shown.close());
    },
  });
  return Object.fromEntries(Object.entries(executors).map(([name, executor]) => [name, show(executor)]));
}
