import { throughMissed } from "../../client/missed.ts";
import type { FlowCalls } from "../baton.ts";
import type { Connection } from "../connection.ts";
import { rethrow } from "../refusals.ts";
import type { FlowSource, LoadedFlow } from "../types.ts";
import { flowName, inPath } from "./names.ts";

type ApplyOptions = { prune?: string; dryRun?: boolean; count?: number };

export function flowCalls(connection: Connection): FlowCalls {
  const call = connection.call.bind(connection);
  const named = (flow: string, trigger: string) => ({
    flow: flowName(flow),
    trigger: inPath("a trigger's name", trigger),
  });
  const submitted = (id: string) => ({ id: inPath("a submission's id", id) });

  async function save(sources: FlowSource[], prune?: string): Promise<LoadedFlow[]> {
    const { saved, deleted } = await connection.track(async (signal) => {
      const { deploySources } = await import("../flow-sources.ts");
      return deploySources(sources, prune, connection.transport, signal);
    });
    const gone = deleted.map(({ name, version = 0 }) => ({ name, version, changed: true, deleted: true }));
    return [...saved.map(({ version = 0, ...flow }) => loadedOf({ ...flow, version })), ...gone];
  }

  function apply(sources: FlowSource | FlowSource[], { prune, dryRun, count }: ApplyOptions = {}): Promise<unknown> {
    if (!dryRun) return save([sources].flat(), prune);
    return connection.track(async (signal) => {
      const { dryRunSources } = await import("../flow-sources.ts");
      return dryRunSources([sources].flat(), { prune, count }, connection.transport, signal);
    });
  }

  return {
    load: (...sources) => save(sources),
    apply: apply as FlowCalls["apply"],
    flows: () => call("GET /v1/flows", {}),
    flow: async (flow) => call("GET /v1/flows/:flow", { flow: flowName(flow) }),
    delete: async (flow, options) => void (await call("DELETE /v1/flows/:flow", { ...options, flow: flowName(flow) })),
    restore: async (flow, version, options) =>
      loadedOf(await call("POST /v1/flows/:flow/restore", { ...options, flow: flowName(flow), version })),

    triggers: (filter = {}) => call("GET /v1/triggers", filter),
    trigger: async (flow, trigger, { count = 20 } = {}) =>
      call("GET /v1/triggers/:flow/:trigger", { ...named(flow, trigger), limit: count }),
    enableTrigger: async (flow, trigger) => call("POST /v1/triggers/:flow/:trigger/enable", named(flow, trigger)),
    disableTrigger: async (flow, trigger) => call("POST /v1/triggers/:flow/:trigger/disable", named(flow, trigger)),
    fireAgain: async (flow, trigger, entry) =>
      call("POST /v1/triggers/:flow/:trigger/fire", { ...named(flow, trigger), entry }),
    fireAllAgain: (flow, trigger) =>
      throughMissed(["fired", "missed"], (upTo) =>
        call("POST /v1/triggers/:flow/:trigger/fire-all", { ...named(flow, trigger), upTo }),
      ),
    missedEvents: async (flow, trigger, { after, count } = {}) =>
      call("GET /v1/triggers/:flow/:trigger/missed", { ...named(flow, trigger), after, limit: count }),
    missedEvent: async (flow, trigger, entry) =>
      call("GET /v1/triggers/:flow/:trigger/missed/:entry", { ...named(flow, trigger), entry }),
    async *unreadBytes(flow, trigger, entry) {
      // It gives the usual errors for a wrong name or number, and after `close`.
      const request = { ...named(flow, trigger), entry };
      await call("GET /v1/triggers/:flow/:trigger/missed/:entry", request);
      try {
        yield* connection.transport.downloadUnread(request);
      } catch (error) {
        rethrow(error);
      }
    },
    async discardMissed(flow, trigger, entry) {
      const request = { ...named(flow, trigger), ...(entry === "all" ? { all: true as const } : { entry }) };
      const send = (upTo?: number) => call("POST /v1/triggers/:flow/:trigger/discard", { ...request, upTo });
      return (await throughMissed(["discarded"], send)).discarded;
    },
    backfill: async (flow, trigger, options) =>
      call("POST /v1/triggers/:flow/:trigger/backfill", { ...options, ...named(flow, trigger) }),

    submissions: () => call("GET /v1/submissions", {}),
    submission: async (id) => call("GET /v1/submissions/:id", submitted(id)),
    dryRunSubmission: async (id, options) => call("GET /v1/submissions/:id/dry-run", { ...options, ...submitted(id) }),
    approveSubmission: async (id, options) =>
      void (await call("POST /v1/submissions/:id/approve", { ...options, ...submitted(id) })),
    rejectSubmission: async (id, options) =>
      void (await call("POST /v1/submissions/:id/reject", { ...options, ...submitted(id) })),
    rejections: () => call("GET /v1/rejections", {}),
  };
}

function loadedOf({ name, version, changed, notes, submission }: LoadedFlow): LoadedFlow {
  return { name, version, changed, ...(notes && { notes }), ...(submission && { submission }) };
}
