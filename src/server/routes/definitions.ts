import * as z from "zod";
import { reaches } from "../../access/principal.ts";
import type { Repository } from "../../catalog/repository.ts";
import type { FlowDialect } from "../../flow/dialect.ts";
import type { Diagram } from "../../runtime/diagram.ts";
import type { Dialect } from "../../runtime/dialect.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { countUpTo, WHOLE_NUMBER } from "../../service/request.ts";
import { conditionOf } from "../../service/runs/filter.ts";
import { RUN_STATUS, TIME } from "../../service/shapes.ts";
import { timeText } from "../../service/time-text.ts";
import { firingJson, triggerJson } from "../../service/triggers/trigger-json.ts";
import { searchForm } from "../../store/letter-case.ts";
import type { Api } from "../api.ts";
import { FLOW, flowJson } from "./flows.ts";
import { NEXT_TIMES, RECORD } from "./triggers.ts";

const LIST = z.strictObject({
  text: z.string().optional().describe("Found in the name or description, in any case"),
  offset: WHOLE_NUMBER.default(0),
  limit: countUpTo(200).default(50),
  runs: WHOLE_NUMBER.pipe(z.number().max(20)).default(0).describe("How many of its newest runs to give with each"),
});
const WHICH = z.strictObject({ dialect: z.string().optional().describe("Default: the first that has the name") });
const GET = WHICH.extend({ version: WHOLE_NUMBER.optional().describe("Default: the latest") });
const RECORDS = WHICH.extend({ limit: countUpTo(1000).default(100) });

const NAMED = z.object({ dialect: z.string(), name: z.string(), version: z.int(), description: z.string().nullable() });
const LISTED = NAMED.extend({ runs: z.array(z.object({ id: z.string(), status: RUN_STATUS, startedAt: TIME })) });
const PAGE = z.object({ total: z.int(), definitions: z.array(LISTED) });
const DEFINITION = NAMED.extend({
  versions: z.array(z.int()).describe("Oldest first"),
  source: z.string(),
  savedAt: z
    .int()
    .optional()
    .describe("For a version that can be overwritten, when it last was saved, in milliseconds"),
  diagram: z.custom<Diagram>().meta({ type: "object" }),
  latest: FLOW.nullable().describe("For a YAML flow, the version that a start runs"),
});

export type DefinitionPage = z.output<typeof PAGE>;
export type DefinitionJson = z.output<typeof DEFINITION>;

/** Reads what is registered, whatever its dialect. */
export function definitionRoutes(api: Api, { definitions, catalog, store, clock }: Runtime, flows: FlowDialect): void {
  async function shelved(): Promise<[Dialect, Repository][]> {
    await catalog.refresh();
    return definitions.allDialects().flatMap((dialect) => (dialect.repository ? [[dialect, dialect.repository]] : []));
  }

  async function holderOf(name: string, wanted: string | undefined): Promise<[Dialect, Repository]> {
    const holder = (await shelved()).find(
      ([dialect, repository]) => (wanted ?? dialect.name) === dialect.name && repository.editions(name).length > 0,
    );
    if (!holder) throw new Refusal("missing", `There is no flow ${JSON.stringify(name)}.`);
    return holder;
  }

  api.add(
    {
      at: "GET /v1/definitions",
      needs: "read",
      summary: "Lists the latest version of the definitions of every dialect, by name",
      query: LIST,
      answer: PAGE,
    },
    async ({ query: { text = "", offset, limit, runs: count }, principal }) => {
      const found = (await shelved())
        .flatMap(([{ name: dialect }, repository]) =>
          repository.names().flatMap((name) =>
            repository
              .editions(name)
              .slice(-1)
              .map((edition) => ({ dialect, name, ...edition })),
          ),
        )
        .filter(({ name }) => reaches(principal, "flows", name))
        .filter(({ name, description }) => searchForm(`${name}\n${description ?? ""}`).includes(searchForm(text)))
        .sort((a, b) => Number(a.name > b.name) - Number(a.name < b.name));
      const page = found.slice(offset, offset + limit).map(async (named) => {
        const own = conditionOf({ flow: named.name, dialect: named.dialect }, principal);
        const runs = count > 0 ? await store.search.newestRuns(own, count) : [];
        return {
          ...named,
          runs: runs.map(({ id, status, createdAt }) => ({ id, status, startedAt: timeText(createdAt) })),
        };
      });
      return { total: found.length, definitions: await Promise.all(page) };
    },
  );

  api.add(
    {
      at: "GET /v1/definitions/:flow",
      needs: "read",
      summary: "Gives a version's source and diagram, and the numbers of the others",
      query: GET,
      answer: DEFINITION,
    },
    async ({ query, param }) => {
      const name = param("flow");
      const [dialect, repository] = await holderOf(name, query.dialect);
      const editions = repository.editions(name);
      const edition = editions.findLast(({ version }) => (query.version ?? version) === version);
      const stored = edition && (await repository.read(name, edition.version));
      if (!stored) throw new Refusal("missing", `${JSON.stringify(name)} has no version ${query.version}.`);
      return {
        dialect: dialect.name,
        name,
        ...edition,
        versions: editions.map(({ version }) => version),
        source: stored.source,
        savedAt: stored.savedAt,
        diagram: dialect.draw?.(stored.text) ?? { nodes: [], edges: [] },
        latest: dialect === flows ? flowJson(await flows.find(name)) : null,
      };
    },
  );

  const { triggers } = flows;
  if (!triggers) return;
  api.add(
    {
      at: "GET /v1/definitions/:flow/triggers",
      needs: "read",
      summary: "Lists the triggers that start a definition by themselves, each with its next times and its record",
      query: RECORDS,
      answer: z.array(RECORD),
    },
    async ({ query, param, principal }) => {
      const flow = param("flow");
      const [dialect, repository] = await holderOf(flow, query.dialect);
      if (principal.flows && dialect !== flows)
        throw new Refusal("forbidden", `A schedule may start any workflow, and ${principal.name} is limited to some.`);
      const rows = (await repository.triggersOf(flow)).sort((a, b) => (a.name < b.name ? -1 : 1));
      return Promise.all(
        rows.map(async (row) => {
          const record = (await store.triggers.firings([row.id], query.limit)).map(firingJson);
          return { ...triggerJson(row, triggers, clock.now(), NEXT_TIMES), flow, record };
        }),
      );
    },
  );
}
