import type { Outcome } from "../../engine/run.ts";
import { type Json, type JsonObject, member, stringifyJson } from "../../expressions/json.ts";
import { type QuerySetting, runQuery } from "../../tasks/sql/query.ts";
import { javaText } from "../paths/java-text.ts";
import { numberPlaceholders } from "./placeholders.ts";
import { fromJdbcUrl } from "./url.ts";
import { jdbcConventions } from "./values.ts";

/** An id may come from a run's input, so only these secrets are connections. */
function secretOf(connectionId: string): string {
  return `conductor_jdbc_${connectionId.replace(/\W/g, "_")}`;
}

/** Conductor sends every parameter as text. */
function parameterOf(value: Json): string | null {
  return value === null || typeof value === "string" ? value : stringifyJson(value);
}

function failed(error: string): Outcome {
  return { status: "failed", error };
}

/** Does what the input of a JDBC task says, as a query of the `sql` verb. */
export async function runStatement(input: JsonObject, setting: QuerySetting): Promise<Outcome> {
  const { statement = null, type = null } = input;
  if (statement === null) return { ...failed("Missing JDBC statement"), final: true };
  const secret = secretOf(javaText(input.connectionId ?? input.integrationName ?? null));
  const connection = await setting.secret?.(secret);
  if (!connection)
    return { ...failed(`No such datasource configured. Store its URL as the secret ${secret}.`), final: true };
  if (type !== "SELECT" && type !== "UPDATE") return failed(`Unsupported Operation ${javaText(type)}`);
  const [parameters, expected] = [input.parameters ?? [], Number(javaText(input.expectedUpdateCount ?? 0))];
  if (!Array.isArray(parameters)) return failed("parameters must be a list");
  if (!Number.isInteger(expected)) return failed("expectedUpdateCount must be a whole number");

  const [url, text] = [fromJdbcUrl(connection.trim()), javaText(statement)];
  const { query, count } = /^postgres/i.test(url)
    ? numberPlaceholders(text)
    : { query: text, count: parameters.length };
  if (count !== parameters.length)
    return failed(`The statement takes ${count} parameters, but was given ${parameters.length}`);
  const rules = type === "SELECT" ? { needsResult: true } : { expectedCount: expected > 0 ? expected : undefined };
  // As on Conductor, a relative SQLite path starts where the server does.
  const job = { url, query, params: parameters.map(parameterOf), folder: process.cwd() };
  const outcome = await runQuery(job, { ...setting, conventions: { ...jdbcConventions(connection), ...rules } });

  if (outcome.output === undefined) return outcome;
  const [result = [], changed = 0] = [member(outcome.output, "rows"), member(outcome.output, "count")];
  const output: JsonObject = type === "SELECT" ? { result } : { update_count: changed };
  if (outcome.status === "succeeded") return { ...outcome, output };
  return { ...failed(`Update count ${changed} does not match with expected update count ${expected}`), output };
}
