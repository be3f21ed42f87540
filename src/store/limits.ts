import { type Json, parseJson } from "../expressions/json.ts";
import type { Query } from "./database.ts";
import { nameKey } from "./rows.ts";

export async function readLimits(query: Query, names: string[]): Promise<Map<string, Json>> {
  const sql = "SELECT name, state FROM limits WHERE name IN (?)";
  const rows = await query<{ name: string; state: string | null }>(sql, names.map(nameKey));
  const states = new Map(rows.map(({ name, state }) => [name, parseJson(state ?? "null")]));
  return new Map(names.map((name) => [name, states.get(nameKey(name)) ?? null]));
}
