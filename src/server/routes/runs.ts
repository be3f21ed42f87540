import * as z from "zod";
import { demandReach } from "../../access/principal.ts";
import { hasEnded, type Launch } from "../../engine/run.ts";
import type { FlowDialect } from "../../flow/dialect.ts";
import type { Dialect } from "../../runtime/dialect.ts";
import { demandUnchanged, Refusal } from "../../runtime/refusal.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { countUpTo, WAIT_MS } from "../../service/request.ts";
import { conditionOf, RUN_FILTER } from "../../service/runs/filter.ts";
import { findRun, readExistingRun } from "../../service/runs/find.ts";
import { runJson, runSummary } from "../../service/runs/run-json.ts";
import { startOnce } from "../../service/runs/start.ts";
import { JSON_OBJECT, RUN, RUN_STATUS, RUN_SUMMARY, TEXTS, TOTAL } from "../../service/shapes.ts";
import type { Api } from "../api.ts";

const START = z.strictObject({
  flow: z.string(),
  trigger: z.string().optional(),
  input: JSON_OBJECT.optional(),
  textInput: TEXTS.optional(),
  ifVersion: z.int().optional().describe("Gives 409 unless this is the latest version"),
  confirmed: z.boolean().optional(),
  once: z
    .string()
    .min(1)
    .max(1000)
    .optional()
    .describe("A second start of the flow with this key gives the first run, or 409 if its inputs differ"),
});
const LIST = RUN_FILTER.extend({ limit: countUpTo(1000).default(100) });
const GET = z.strictObject({ waitMs: WAIT_MS });

export class Unconfirmed extends Refusal {
  readonly trigger: string;

  constructor(trigger: string) {
    super("conflict", `The trigger "${trigger}" asks first. Send "confirmed": true to start it.`);
    this.trigger = trigger;
  }
}

export function runRoutes(api: Api, runtime: Runtime, flows: FlowDialect): void {
  /** A flow goes before another dialect's definition of the same name. */
  async function launchOf(body: z.output<typeof START>): Promise<Launch> {
    const saved = await flows.find(body.flow).catch((error: unknown) => {
      const has = ({ launchByName, repository }: Dialect): boolean =>
        Boolean(launchByName && repository?.editions(body.flow).length);
      const other = error instanceof Refusal && runtime.definitions.allDialects().find(has);
      return (other ? other.launchByName?.(body) : undefined) ?? Promise.reject(error);
    });
    const version = "dialect" in saved ? saved.flowVersion : saved.version;
    demandUnchanged(body.ifVersion, version, `The latest version of "${body.flow}" is now ${version}.`);
    if ("dialect" in saved) return saved;
    const launch = await flows.launchSaved(saved, body, "manual");
    if (saved.triggers[launch.trigger]?.confirm && !body.confirmed) throw new Unconfirmed(launch.trigger);
    return launch;
  }

  api.add(
    { at: "POST /v1/runs", needs: "operate", summary: "Starts a run", body: START, answer: RUN, status: 201 },
    async ({ body, by, principal }) => {
      demandReach(principal, "flows", body.flow);
      const launch = await launchOf(body);
      if (!body.once) return runtime.start(launch, by, runJson);
      return startOnce(
        runtime,
        launch,
        { key: body.once, given: Object.keys({ ...body.input, ...body.textInput }) },
        by,
      );
    },
  );

  api.add(
    {
      at: "GET /v1/runs",
      needs: "read",
      summary: "Lists runs, newest first",
      query: LIST,
      answer: z.array(RUN_SUMMARY),
    },
    async ({ query, principal }) => {
      const { flow, status, before, limit, ...searched } = query;
      const isPlain = Object.keys(searched).length === 0 && !principal.flows;
      const found = isPlain ? undefined : await runtime.store.search.newestRuns(conditionOf(query, principal), limit);
      if (found?.length === 0) return [];
      const ids = found?.map(({ id }) => id);
      return (await runtime.store.listRuns({ ids, flow, status, before, limit })).map(runSummary);
    },
  );

  api.add(
    {
      at: "GET /v1/runs/count",
      needs: "read",
      summary: "Counts the runs that match",
      query: RUN_FILTER,
      answer: TOTAL,
    },
    async ({ query, principal }) => {
      const counts = await runtime.store.search.countRuns(conditionOf(query, principal), RUN_STATUS.options);
      return { total: [...counts.values()].reduce((sum, count) => sum + count, 0) };
    },
  );

  api.add(
    { at: "GET /v1/runs/:id", needs: "read", summary: "Gives a run with its attempts", query: GET, answer: RUN },
    async ({ query: { waitMs }, request }) => {
      const id = await findRun(runtime, request);
      if (waitMs > 0) await runtime.until(id, ({ head }) => hasEnded(head.status), waitMs);
      return readExistingRun(runtime, id, runJson);
    },
  );
}
