import { LRUCache } from "lru-cache";
import { weigh } from "../expressions/limits.ts";
import { BUDGETS } from "../runtime/budgets.ts";
import { CompiledCache } from "../runtime/compiled-cache.ts";
import type { Flow, PackedFlow } from "./compile/load.ts";

const RECENT_CHARACTERS = 8 * 1024 * 1024;

/** All of a server's namespaces share them, so that the budgets hold however many there are. */
export class FlowCaches {
  /** Most of them are also among the graphs of runs, and take no more room for that. */
  readonly loaded = new CompiledCache<Flow>(Math.ceil(BUDGETS.graphs / 2));
  /** The large flows that have just been saved, until their first use. */
  readonly packed = new LRUCache<string, PackedFlow>({
    maxSize: RECENT_CHARACTERS,
    sizeCalculation: ({ fields, data, code }) => weigh([fields, data, code.scripts]),
  });
  /** Each of a flow's triggers asks for its entry, which holds them all. */
  readonly parsed = new LRUCache<{ body: string }, object>({
    maxSize: RECENT_CHARACTERS,
    sizeCalculation: (_saved, { body }) => body.length,
  });
}

const byServer = new WeakMap<object, FlowCaches>();

export function cachesOf(server: object): FlowCaches {
  const caches = byServer.get(server) ?? new FlowCaches();
  byServer.set(server, caches);
  return caches;
}
