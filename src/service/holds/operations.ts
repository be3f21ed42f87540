import * as z from "zod";
import { may, type Principal, reaches } from "../../access/principal.ts";
import { attemptId } from "../../engine/ids.ts";
import { DEFAULT_NAMESPACE } from "../../engine/namespace.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Needs } from "../needs.ts";
import { operation } from "../operation.ts";
import { NOTHING, TIME, timeOrNull, timeText } from "../shapes.ts";
import { holdOn, holdServer, holdsIn, ownHolds, releaseServer, serverHold, setOwnHolds } from "./holds.ts";

const MAX_HOLDS = 100;
const MAX_LISTED = 100;

const PATTERN = z.string().min(1).max(200).optional().describe("A pattern, in which * is any text. Default: all flows");
const HOLDS = z.object({
  holds: z.array(
    z.object({
      flow: z.string().nullable().describe("A pattern, or null for all flows"),
      wholeServer: z.boolean().describe("Only the server's admin can release it"),
      by: z.string(),
      since: TIME,
    }),
  ),
  waiting: z.int().describe("How many runs wait for a release"),
  underWay: z.int().describe("How many attempts of held flows are still with an executor, an agent or a worker"),
  attempts: z
    .array(
      z.object({ id: z.string(), run: z.string(), flow: z.string(), task: z.string(), startedAt: TIME.nullable() }),
    )
    .describe(`The oldest ${MAX_LISTED} of those. The server's admin has those of other namespaces only in the count`),
});

export type HoldsJson = z.output<typeof HOLDS>;

function administersServer(caller: Principal): boolean {
  return caller.namespace === DEFAULT_NAMESPACE && may(caller, "administer");
}

async function describe({ catalog, namespace, server }: Needs, caller: Principal): Promise<HoldsJson> {
  await catalog.refresh();
  const holds = holdsIn(catalog).map(({ flow = null, isOfServer = false, by, at }) => {
    return { flow, wholeServer: isOfServer, by, since: timeText(at) };
  });
  if (holds.length === 0) return { holds, waiting: 0, underWay: 0, attempts: [] };
  const seesAll = administersServer(caller) && serverHold(catalog) !== undefined;
  const counts = (row: { namespace: string; flow: string }): boolean =>
    (seesAll || row.namespace === namespace) && reaches(caller, "flows", row.flow);
  const [waiting, atWork] = await Promise.all([server.store.holdCounts.waiting(), server.store.holdCounts.atWork()]);
  const underWay = atWork.filter((row) => counts(row) && holdOn(catalog, row));
  const listed = underWay.filter((row) => row.namespace === namespace).slice(0, MAX_LISTED);
  return {
    holds,
    waiting: waiting.filter(counts).reduce((sum, { count }) => sum + Number(count), 0),
    underWay: underWay.length,
    attempts: listed.map(({ id, flow, attempt: { seq, task, startedAt } }) => {
      return { id: attemptId(id, seq), run: id, flow, task, startedAt: timeOrNull(startedAt) };
    }),
  };
}

export const listHolds = operation(
  { needs: "read", summary: "Says what is on hold, and what is still under way", request: NOTHING, answer: HOLDS },
  describe,
);

export const hold = operation(
  {
    needs: "operate",
    ignoresFlows: true,
    summary: "Lets no attempt begin, while those under way end",
    request: z.strictObject({ flow: PATTERN, wholeServer: z.boolean().optional().describe("Hold every namespace") }),
    answer: HOLDS,
  },
  async (needs, caller, { flow, wholeServer }) => {
    const [{ catalog, server }, by] = [needs, caller.name];
    if (wholeServer && flow !== undefined)
      throw new Refusal("invalid", "Hold the whole server or some flows, not both.");
    if (wholeServer && !administersServer(caller))
      throw new Refusal("forbidden", `Only an admin of "${DEFAULT_NAMESPACE}" may hold the whole server.`);
    await catalog.edit((editor) => {
      const holds = ownHolds(catalog);
      if (wholeServer ? serverHold(catalog) : holds.some((each) => each.flow === flow)) return;
      if (wholeServer) return holdServer(editor, by);
      if (holds.length >= MAX_HOLDS)
        throw new Refusal("conflict", `There are ${MAX_HOLDS} holds already. Release some.`);
      setOwnHolds(editor, [...holds, { flow, by, at: editor.nowMs }]);
      editor.audit({ by, action: "hold.begin", target: flow ?? "*" });
    });
    await catalog.refresh();
    server.runs.holds.look();
    await server.runs.cluster.untilPeersKnow(catalog.revision);
    return describe(needs, caller);
  },
);

export const release = operation(
  {
    needs: "operate",
    ignoresFlows: true,
    summary: "Ends the hold with this pattern, or all that the caller may end",
    request: z.strictObject({ flow: PATTERN }),
    answer: HOLDS,
  },
  async (needs, caller, { flow }) => {
    const [{ catalog, server }, by] = [needs, caller.name];
    await catalog.edit((editor) => {
      const holds = ownHolds(catalog);
      const ended = holds.filter((each) => flow === undefined || each.flow === flow);
      if (flow !== undefined && ended.length === 0)
        throw new Refusal("missing", `No hold has the pattern ${JSON.stringify(flow)}. A hold ends only as a whole.`);
      if (flow === undefined && serverHold(catalog)) {
        if (administersServer(caller)) releaseServer(editor, by);
        else if (ended.length === 0)
          throw new Refusal("forbidden", "The whole server is on hold, and only its admin may release it.");
      }
      if (ended.length === 0) return;
      const kept = holds.filter((each) => !ended.includes(each));
      setOwnHolds(editor, kept);
      for (const each of ended) editor.audit({ by, action: "hold.release", target: each.flow ?? "*" });
    });
    await catalog.refresh();
    server.runs.holds.look();
    return describe(needs, caller);
  },
);
