import * as z from "zod";
import { demandReach, type Principal, reaches } from "../../access/principal.ts";
import type { Diagram } from "../../catalog/diagram.ts";
import type { Dialect, Repository } from "../../catalog/dialect.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { searchForm } from "../../store/letter-case.ts";
import type { Needs } from "../needs.ts";
import { operation } from "../operation.ts";
import { countUpTo, WHOLE_NUMBER } from "../request.ts";
import { conditionOf } from "../runs/filter.ts";
import { RUN_STATUS, TIME, timeText } from "../shapes.ts";

const LIST = z.strictObject({
  text: z.string().optional().describe("Found in the name or description, in any case"),
  offset: WHOLE_NUMBER.default(0),
  limit: countUpTo(200).default(50),
  runs: WHOLE_NUMBER.pipe(z.number().max(20)).default(0).describe("How many of its newest runs to give with each"),
});
export const WHICH = z.strictObject({
  flow: z.string(),
  dialect: z.string().optional().describe("Default: the first that has the name"),
});
const GET = WHICH.extend({ version: WHOLE_NUMBER.optional().describe("Default: the latest") });

const NAMED = z.object({ dialect: z.string(), name: z.string(), version: z.int(), description: z.string().nullable() });
const LISTED = NAMED.extend({ runs: z.array(z.object({ id: z.string(), status: RUN_STATUS, startedAt: TIME })) });
const PAGE = z.object({ total: z.int(), definitions: z.array(LISTED) });
const DEFINITION = NAMED.extend({
  versions: z.array(z.int()).describe("Oldest first"),
  source: z.string(),
  files: z.array(z.object({ name: z.string(), sha256: z.string(), mode: z.int() })).optional(),
  savedAt: z
    .int()
    .optional()
    .describe("For a version that can be overwritten, when it last was saved, in milliseconds"),
  diagram: z.custom<Diagram>().meta({ type: "object" }),
});

export type DefinitionPage = z.output<typeof PAGE>;

async function repositories({ catalog, definitions }: Needs): Promise<[Dialect, Repository][]> {
  await catalog.refresh();
  return definitions.allDialects().flatMap((dialect) => (dialect.repository ? [[dialect, dialect.repository]] : []));
}

export async function findRepository(
  needs: Needs,
  caller: Principal,
  { flow, dialect: wanted }: z.output<typeof WHICH>,
): Promise<[Dialect, Repository]> {
  demandReach(caller, "flows", flow);
  const found = (await repositories(needs)).find(
    ([dialect, repository]) => (wanted ?? dialect.name) === dialect.name && repository.versions(flow).length > 0,
  );
  if (!found) throw new Refusal("missing", `There is no flow ${JSON.stringify(flow)}.`);
  return found;
}

export const listDefinitions = operation(
  {
    needs: "read",
    summary: "Lists the latest version of the definitions of every dialect, by name",
    request: LIST,
    answer: PAGE,
  },
  async (needs, caller, { text = "", offset, limit, runs: count }) => {
    const found = (await repositories(needs))
      .flatMap(([{ name: dialect }, repository]) =>
        repository.names().flatMap((name) => {
          const latest = repository.versions(name).at(-1);
          return latest ? { dialect, name, ...latest } : [];
        }),
      )
      .filter(({ name }) => reaches(caller, "flows", name))
      .filter(({ name, description }) => searchForm(`${name}\n${description ?? ""}`).includes(searchForm(text)))
      .sort((a, b) => Number(a.name > b.name) - Number(a.name < b.name));
    const page = found.slice(offset, offset + limit).map(async (named) => {
      const own = conditionOf({ flow: named.name, dialect: named.dialect }, caller);
      const runs = count > 0 ? await needs.store.search.newestRuns(own, count) : [];
      return {
        ...named,
        runs: runs.map(({ id, status, createdAt }) => ({ id, status, startedAt: timeText(createdAt) })),
      };
    });
    return { total: found.length, definitions: await Promise.all(page) };
  },
);

export const getDefinition = operation(
  {
    needs: "read",
    summary: "Gives a version's source and diagram, and the numbers of the others",
    request: GET,
    answer: DEFINITION,
  },
  async (needs, caller, request) => {
    const name = request.flow;
    const [dialect, repository] = await findRepository(needs, caller, request);
    const versions = repository.versions(name);
    const chosen = versions.findLast(({ version }) => (request.version ?? version) === version);
    const stored = chosen && (await repository.read(name, chosen.version));
    if (!stored) throw new Refusal("missing", `${JSON.stringify(name)} has no version ${request.version}.`);
    return {
      dialect: dialect.name,
      name,
      ...chosen,
      versions: versions.map(({ version }) => version),
      source: stored.source,
      files: stored.files,
      savedAt: stored.savedAt,
      diagram: (await dialect.draw?.(stored.text)) ?? { nodes: [], edges: [] },
    };
  },
);
