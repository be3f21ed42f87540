import { parseAttemptId } from "../../src/engine/ids.ts";
import { isObject, type Json, parseJson, stringifyJson } from "../../src/expressions/json.ts";
import type { Site } from "./site.ts";

const LISTS = [
  ...["runs?limit=1000", "flows", "definitions?limit=100", "triggers", "approvals", "failures", "queues", "locks"],
  ...["keys", "secrets", "submissions", "agents", "audit?limit=1000", "upcoming"],
].map((path) => `/v1/${path}`);
const CONDUCTOR_LISTS = [
  ...["metadata/workflow", "metadata/taskdefs", "event", "secrets", "tasks/queue/all"],
  ...["scheduler/schedules", "scheduler/search/executions", "workflow/search?size=1000", "tasks/search?size=1000"],
].map((path) => `/api/${path}`);

/** What tells of the moment or of the server's memory, and not of the store. */
const PASSING = [
  /^\/v1\/agents .*\.(seenAt|state|running)$/,
  /^\/v1\/queues .*\.(lastPollAt|lastWorker|workers)$/,
  /search.*\.totalHits$/,
];

/** An empty queue is listed for as long as the server remembers a poll of it. */
const isOnlyPolled = (item: Json) => isObject(item) && item.depth === 0 && !item.paused;

/** Every route that shows something of the store. */
export async function pathsToRead({ get, moving }: Site) {
  const paths = [...LISTS, ...CONDUCTOR_LISTS];
  for (const { name } of await get("/v1/flows")) paths.push(`/v1/flows/${name}`, `/v1/definitions/${name}`);
  for (const { flow, trigger } of await get("/v1/triggers")) paths.push(`/v1/triggers/${flow}/${trigger}`);
  for (const { id } of await get("/v1/submissions")) paths.push(`/v1/submissions/${id}`);
  const conductors = new Set((await get("/v1/runs?limit=1000&dialect=conductor")).map(({ id }) => id));
  for (const { id } of await get("/v1/runs?limit=1000")) {
    if (moving.has(id)) continue;
    const { attempts } = await get(`/v1/runs/${id}`);
    const numbers = attempts.map((one) => parseAttemptId(one.id).attempt);
    const parts = ["", "/data", "/logs", "/history", ...numbers.map((n) => `/attempts/${n}`)];
    paths.push(...parts.map((part) => `/v1/runs/${id}${part}`));
    if (conductors.has(id)) paths.push(`/api/workflow/${id}`, ...attempts.map((one) => `/api/tasks/${one.id}/log`));
    else paths.push(`/v1/runs/${id}/source`);
  }
  return paths;
}

/** Numbers keep their digits, which `JSON.parse` would round on both sides alike. */
export async function read({ server }: Site, paths: string[]) {
  const views = new Map<string, Json>();
  for (const path of paths) {
    const { status, text } = await server.request("GET", path);
    if (status >= 300) throw new Error(`GET ${path} gave ${status}: ${text}`);
    views.set(path, text ? parseJson(text) : null);
  }
  return views;
}

/** Says what the later views have lost or changed, but for items that name one of `ignored`. They may have more fields. */
export function differences(before: Map<string, Json>, after: Map<string, Json>, ignored: string[]) {
  const isAtRest = (item: Json) => !isOnlyPolled(item) && !ignored.some((name) => stringifyJson(item).includes(name));
  const brief = (value: Json | undefined) => (value === undefined ? "missing" : stringifyJson(value).slice(0, 300));

  function compare(old: Json, now: Json | undefined, at: string): string[] {
    if (PASSING.some((pattern) => pattern.test(at))) return [];
    if (Array.isArray(old) && Array.isArray(now)) {
      const [olds, nows] = [old.filter(isAtRest), now.filter(isAtRest)];
      if (olds.length !== nows.length) return [`${at} had ${olds.length} items and has ${nows.length}: ${brief(nows)}`];
      return olds.flatMap((item, n) => compare(item, nows[n], `${at}[${n}]`));
    }
    // A search writes a map as text, and an unfinished JOIN's has gained the outputs gathered so far.
    if (isObject(old) && isObject(now) && old.taskType === "JOIN" && old.output === "{}") now.output = "{}";
    if (isObject(old) && isObject(now))
      return Object.entries(old).flatMap(([key, value]) => compare(value, now[key], `${at}.${key}`));
    const isSame = now !== undefined && stringifyJson(old) === stringifyJson(now);
    return isSame ? [] : [`${at} was ${brief(old)} and is ${brief(now)}`];
  }
  return [...before].flatMap(([path, view]) => compare(view, after.get(path), `${path} `));
}
