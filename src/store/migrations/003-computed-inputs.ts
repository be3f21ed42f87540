import { type JsonObject, parseJson, stringifyJson } from "../../expressions/json.ts";
import type { Connection } from "../database.ts";
import { CATALOG, decode, encode } from "../rows.ts";

type Row = { kind: string; name: string; version: number; entry: string };
type Triggers = Record<string, { input?: JsonObject; computed?: string[] } | undefined>;
type Flow = { definition: string; inputs: JsonObject; triggers: Triggers };

const ROWS_PER_STEP = 100;
const NEXT_ROWS = `SELECT kind, name, version, entry FROM catalog
  WHERE kind IN ('flow', 'submission') AND (kind, name, version) > (?, ?, ?)
  ORDER BY kind, name, version LIMIT ${ROWS_PER_STEP}`;

/** Has the triggers of saved and submitted flows name the inputs that their expressions work out. */
export async function computedInputs(sql: Connection, position = '["","",0]'): Promise<string | undefined> {
  const rows = await sql.query<Row>(NEXT_ROWS, ...JSON.parse(position));
  for (const { kind, name, version, entry: stored } of rows) {
    const entry = decode<{ body: string }>("catalog", stored);
    const submission: { kind: string; body: string } | undefined =
      kind === "submission" ? JSON.parse(entry.body) : undefined;
    if (submission && submission.kind !== "flow") continue;
    const flow = await withComputed(sql, (submission ?? entry).body);
    if (flow === undefined) continue;
    const body = submission ? JSON.stringify({ ...submission, body: flow }) : flow;
    await sql.upsert(CATALOG, [[kind, name, version, encode("catalog", { ...entry, body })]]);
  }
  const last = rows[ROWS_PER_STEP - 1];
  return last && JSON.stringify([last.kind, last.name, last.version]);
}

/** An input is computed if the flow's text gives it and the saved trigger has no value for it. */
async function withComputed(sql: Connection, body: string): Promise<string | undefined> {
  const flow = parseJson(body) as unknown as Flow;
  if (Object.keys(flow.inputs).length === 0) return undefined;
  const [row] = await sql.query<{ body: string }>("SELECT body FROM definitions WHERE id = ?", flow.definition);
  const written = row ? await triggersIn(row.body) : {};
  let isChanged = false;
  for (const [name, trigger] of Object.entries(flow.triggers)) {
    const computed = Object.keys(written[name]?.input ?? {}).filter((key) => !Object.hasOwn(trigger?.input ?? {}, key));
    if (!trigger || trigger.computed || computed.length === 0) continue;
    trigger.computed = computed;
    isChanged = true;
  }
  return isChanged ? stringifyJson(flow) : undefined;
}

async function triggersIn(definition: string): Promise<Triggers> {
  const { parseDocument } = await import("yaml");
  try {
    const { source } = JSON.parse(JSON.parse(definition));
    // With this schema every key is text, as a flow's are.
    const document = parseDocument(source, { schema: "failsafe", merge: true, uniqueKeys: false, logLevel: "silent" });
    return document.toJS({ maxAliasCount: -1 }).triggers ?? {};
  } catch {
    // A damaged definition must not keep the server from starting.
    return {};
  }
}
