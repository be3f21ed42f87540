import { isAbsolute, resolve } from "node:path";
import type { Outcome } from "../../engine/run.ts";
import type { Json } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import { readJson } from "../../expressions/read-json.ts";
import { describeDriverError } from "../driver-error.ts";
import type { ExecutorContext } from "../executor.ts";
import { addFlowFiles } from "../files/flow-files.ts";
import { type Guard, HOST_USES } from "../guard.ts";
import { inRelease, type Release } from "../release.ts";
import { onceThereIsRoom } from "../room.ts";
import type { RunFolders } from "../run-folders.ts";
import { type Conventions, UnexpectedCount } from "./conventions.ts";
import { databaseRefusal } from "./guarded-url.ts";
import { Rows, SUBJECT } from "./rows.ts";
import { parameterOf, runInSession, StillRunning } from "./session.ts";
import { SQL_URL, SQL_URL_RULE } from "./url.ts";

/** `variable` names the server's variable that holds the URL. `folder` is the base of a relative SQLite path. */
export type SqlInput = {
  url?: string;
  variable?: string;
  folder?: string;
  flowFiles?: string;
  release?: Release;
  query: string;
  params?: Json[];
};

/** Without `folders`, the input must have a `folder`. */
export type QuerySetting = ExecutorContext & {
  folders?: RunFolders;
  limits: Limits;
  signal: AbortSignal;
  conventions?: Conventions;
};

export async function runQuery(input: SqlInput, setting: QuerySetting): Promise<Outcome> {
  const guard = await setting.guard?.();
  if (input.variable !== undefined) guard?.refuse(HOST_USES.variable);
  const url = input.variable === undefined ? input.url : process.env[input.variable];
  if (!url && input.variable) return { status: "failed", error: `The variable ${input.variable} is not set` };
  if (!url || !SQL_URL.test(url)) return { status: "failed", error: `The database's URL must ${SQL_URL_RULE}` };
  const refusal = guard && databaseRefusal(url, guard);
  if (refusal) return { status: "failed", error: refusal };
  try {
    const json = await jsonOf(url, input, setting, guard);
    await setting.reserve(json.length);
    return { status: "succeeded", output: await readJson(new TextDecoder().decode(json), SUBJECT, setting.limits) };
  } catch (error) {
    if (error instanceof StillRunning) return { status: "canceled", error: error.message };
    if (error instanceof UnexpectedCount)
      return { status: "failed", error: error.message, output: { count: error.count } };
    if (setting.signal.aborted) return { status: "canceled" };
    return { status: "failed", error: describeDriverError(error, url) };
  }
}

async function jsonOf(
  url: string,
  input: SqlInput,
  setting: QuerySetting,
  guard: Guard | undefined,
): Promise<Uint8Array> {
  const { folders, runId, limits, signal, force, conventions = {} } = setting;
  const { postgres, mysql, ...rules } = conventions;
  const path = /^sqlite:(?:\/\/)?(.*)$/is.exec(url)?.[1];
  if (path !== undefined) {
    const statement = { query: input.query, params: (input.params ?? []).map(parameterOf) };
    const file =
      path === ":memory:"
        ? path
        : await inRelease(resolve(input.folder ?? folders?.pathOf(runId) ?? "", path), input.release);
    if (folders && !input.folder && !isAbsolute(path)) {
      if (input.flowFiles) await addFlowFiles(input.flowFiles, folders, setting, signal);
      else await onceThereIsRoom(() => folders.make(runId), signal);
    }
    return (await import("./sqlite.ts")).runOnSqlite({ ...statement, file, limits, rules }, signal);
  }
  const session = /^postgres/i.test(url)
    ? await (await import("./postgres.ts")).postgresSession(url, signal, guard, postgres)
    : await (await import("./mysql.ts")).mysqlSession(url, signal, guard, mysql);
  return runInSession(session, input, new Rows(limits, rules), signal, force);
}
