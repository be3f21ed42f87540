import { isDeepStrictEqual } from "node:util";
import { type JsonObject, member, parseJson } from "../../expressions/json.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { type Assessed, titleOf, verdictOf } from "./assess.ts";
import { KINDS, type Kind, PATHS } from "./inventory.ts";

/** The Baton server that takes the definitions. */
export interface Target {
  get<T>(path: string): Promise<T>;
  send(method: string, path: string, body: unknown): Promise<string>;
}

export interface TransferOptions {
  dryRun?: boolean;
  overwrite?: boolean;
}

/** In a dry run, `created` and `replaced` are what would be. `kept` leaves Baton's own, which is not the same. */
export interface Transfer {
  action: "created" | "replaced" | "unchanged" | "submitted" | "kept" | "refused";
  note?: string;
  /** It is a schedule that is running on both servers. */
  firesTwice?: boolean;
}

type Submission = { id: string; kind: Kind; name: string; version: number | null };

/** What a server sets by itself, and the switches with which an operator moves work between the two. */
const UNCOMPARED = new Set([
  ...["createTime", "updateTime", "updatedTime", "createdBy", "updatedBy", "hasKey"],
  ...["paused", "pausedReason", "active"],
]);

/** Saves what is supported and not there yet. A definition that the server refuses does not stop the others. */
export async function transfer(
  items: Assessed[],
  target: Target,
  options: TransferOptions,
): Promise<Map<Assessed, Transfer>> {
  const results = new Map<Assessed, Transfer>();
  const earlier = await submissionsOn(target);
  for (const kind of KINDS) {
    const ofKind = items.filter((item) => item.kind === kind);
    const listed = ofKind.length > 0 ? await target.get<JsonObject[]>(`/api${PATHS[kind]}`) : [];
    const saved = new Map(listed.map((def) => [titleOf({ ...(def as { name: string }), kind }), def]));
    for (const item of ofKind) {
      const [current, waiting] = [saved.get(titleOf(item)), earlier.get(titleOf(item))];
      const submitted = waiting && (await target.get<{ submitted: string }>(`/v1/submissions/${waiting.id}`)).submitted;
      const plan = decide(item, current, submitted ? (parseJson(submitted) as JsonObject) : undefined, options);
      const isDue = !options.dryRun && (plan.action === "created" || plan.action === "replaced");
      if (item.isRunning && current && !current.paused) plan.firesTwice = true;
      results.set(item, (isDue && (await save(target, item, current, results))) || plan);
    }
    // Conductor's answers have no place to say what waits for approval.
    const submissions = await submissionsOn(target);
    for (const item of ofKind) {
      const [{ id } = {}, { action } = {}] = [submissions.get(titleOf(item)), results.get(item)];
      const note = `It waits for someone else to run "baton submissions approve ${id}"`;
      if (id && id !== earlier.get(titleOf(item))?.id) results.set(item, { action: "submitted", note });
      else if (id && action === "unchanged") results.set(item, { action, note });
    }
  }
  return results;
}

async function submissionsOn(target: Target): Promise<Map<string, Submission>> {
  const all = await target.get<Submission[]>("/v1/submissions");
  return new Map(all.map((each) => [titleOf({ ...each, version: each.version ?? undefined }), each]));
}

function decide(
  item: Assessed,
  current: JsonObject | undefined,
  submitted: JsonObject | undefined,
  { overwrite }: TransferOptions,
): Transfer {
  const { kind, body } = item;
  if (!body || verdictOf(item) === "unsupported")
    return { action: "refused", note: current && "Baton keeps the one that it has" };
  const known = [current, submitted].filter((def) => def !== undefined);
  const changes = known.map((def) => changedFields(body, def));
  if (changes.length === 0) return { action: "created", note: kind === "schedule" ? pauseNote(body) : undefined };
  if (changes.some((fields) => fields.length === 0))
    return { action: "unchanged", note: current && switchNote(kind, body, current) };
  const note = `Baton's differs in ${changes[0]?.join(", ")}`;
  if (kind === "schedule" && !current?.paused) return { action: "kept", note: `${note}, and is running` };
  return overwrite ? { action: "replaced", note } : { action: "kept", note: `${note}. --overwrite replaces it` };
}

function changedFields(given: JsonObject, own: JsonObject): string[] {
  return Object.keys({ ...given, ...own }).filter(
    (key) => !UNCOMPARED.has(key) && !isDeepStrictEqual(member(given, key), member(own, key)),
  );
}

function pauseNote({ paused }: JsonObject): string {
  return paused ? "Paused here, as on Conductor" : "Paused here, because it was running on Conductor";
}

function switchNote(kind: Kind, given: JsonObject, own: JsonObject): string | undefined {
  if (kind !== "handler" || given.active === own.active) return undefined;
  return `It is active only on ${own.active ? "Baton" : "Conductor"}`;
}

/** Gives a result only if the server refuses. */
async function save(
  target: Target,
  { kind, body = {} }: Assessed,
  current: JsonObject | undefined,
  results: Map<Assessed, Transfer>,
): Promise<Transfer | undefined> {
  const requests: Record<Kind, [method: string, body: unknown]> = {
    task: ["POST", [body]],
    workflow: ["PUT", [body]],
    // A handler hears only the events of its own server's runs, so one that is active on both never acts twice.
    handler: current ? ["PUT", { ...body, active: current.active }] : ["POST", body],
    schedule: ["POST", { ...body, paused: true, pausedReason: body.pausedReason ?? pauseNote(body) }],
  };
  const [method, sent] = requests[kind];
  try {
    await target.send(method, `/api${PATHS[kind]}`, sent);
    return undefined;
  } catch (error) {
    if (!(error instanceof Refusal) || error.code === "unavailable") throw error;
    const mayNeedApproval =
      error.code === "invalid" && [...results.values()].some(({ action }) => action === "submitted");
    const advice = mayNeedApproval ? ". If it needs a task definition that waits, approve that and import again" : "";
    return { action: "refused", note: `Baton refused it: ${error.message}${advice}` };
  }
}
