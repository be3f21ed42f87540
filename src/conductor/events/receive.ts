import { createHash } from "node:crypto";
import { asNumber, isObject, type Json, type JsonObject, member } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import { maskOf } from "../../expressions/mask.ts";
import { tryReadJson } from "../../expressions/read-json.ts";
import type { Inherited } from "../../runtime/definitions.ts";
import { StoreUnavailable } from "../../store/faults.ts";
import type { ScriptRunner } from "../../tasks/script/script.ts";
import type { Launcher } from "../launcher.ts";
import { scriptRequest } from "../scripts.ts";
import { act, type Notice } from "./actions.ts";
import type { SavedHandler } from "./handler.ts";

/** Hands an event to its handlers. It throws only when the store is down, and can then be given the event again. */
export async function receiveEvent(
  conductor: Launcher & { handlers: { all(): SavedHandler[] }; conditions: ScriptRunner; warn(message: string): void },
  notice: Notice,
  { masks, lineage }: Inherited,
): Promise<void> {
  const { catalog, limits, clock } = conductor.needs;
  await catalog.refresh();
  const handlers = conductor.handlers.all().filter((handler) => handler.active && handler.event === notice.event);
  let expansion: JsonObject | undefined;
  const expanded = (): JsonObject => (expansion ??= expandMap(notice.payload, limits));

  for (const handler of handlers) {
    async function orLog<T>(part: string, work: () => Promise<T>): Promise<T | undefined> {
      try {
        return await work();
      } catch (error) {
        if (error instanceof StoreUnavailable) throw error;
        const reason = maskOf(masks).text((error as Error).message);
        conductor.warn(`The ${part} of the event handler ${handler.name} failed on ${notice.messageId}: ${reason}`);
        return undefined;
      }
    }
    if (!(await orLog("condition", () => holds(handler, expanded, clock.now(), conductor)))) continue;
    for (const [index, action] of handler.actions.entries()) {
      const key = createHash("sha256").update(`${notice.messageId} ${index} ${handler.name}`).digest("base64url");
      await orLog(`action ${action.action}`, () =>
        act(action, {
          ...notice,
          payload: action.expandInlineJSON ? expanded() : notice.payload,
          conductor,
          masks,
          lineage,
          handler: {
            name: `event handler ${handler.name}`,
            namespace: conductor.needs.namespace,
            roles: ["operator"],
            hasKey: true,
          },
          key: key.slice(0, 22),
        }),
      );
    }
  }
}

async function holds(
  { condition, evaluatorType }: SavedHandler,
  payload: () => JsonObject,
  nowMs: number,
  conductor: { conditions: ScriptRunner },
): Promise<boolean> {
  if (!condition?.trim()) return true;
  if (evaluatorType === "value-param") return isTrue(member(payload(), condition));
  const result = await conductor.conditions.run(
    { ...scriptRequest(condition, payload()), nowMs },
    new AbortController().signal,
  );
  if (result.kind === "failed") throw new Error(result.error);
  return result.kind === "returned" && isTrue(result.value);
}

function isTrue(value: Json | undefined): boolean {
  return value === true || (asNumber(value) ?? 0) > 0;
}

/** Reads the members that are JSON maps or lists written as text. As on Conductor, a list's own texts stay. */
function expandMap(map: JsonObject, limits: Limits): JsonObject {
  const inside = (value: Json): Json => {
    if (Array.isArray(value)) return value.map(inside);
    return isObject(value) ? expandMap(value, limits) : value;
  };
  const entries = Object.entries(map).map(([key, value]) => [
    key,
    typeof value === "string" ? expandText(value, limits) : inside(value),
  ]);
  return Object.fromEntries(entries);
}

function expandText(text: string, limits: Limits): Json {
  const subject = "The JSON in one of the event's texts";
  return (/^\s*[{[]/.test(text) ? tryReadJson(text, subject, limits) : undefined) ?? text;
}
