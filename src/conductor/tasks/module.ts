import type { Module } from "../modules.ts";
import type { TaskType } from "../rows/node.ts";
import { executed } from "./executed.ts";
import { WORKER } from "./worker.ts";

/** The server that makes a try gives it to the executors or to the workers, and its job then says which, on any server. */
export function moduleType(type: Module): TaskType {
  return {
    ...WORKER,
    compile(site) {
      const [own, workers] = [executed(type, site.task), WORKER.compile(site)];
      return {
        ...own,
        prepare: (step, attempt) => (site.surroundings.modules.has(type) ? own : workers).prepare?.(step, attempt),
        cancel: (step, attempt) => attempt.job?.executor === undefined || (own.cancel?.(step, attempt) ?? true),
      };
    },
  };
}
