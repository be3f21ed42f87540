import { createHash } from "node:crypto";
import pLimit, { type LimitFunction } from "p-limit";
import type { Principal } from "../../access/principal.ts";
import type { Reaction } from "../../catalog/dialect.ts";
import { hasEnded } from "../../engine/run.ts";
import { asNumber, isObject, type Json, member } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import { maskOf } from "../../expressions/mask.ts";
import { tryReadJson } from "../../expressions/read-json.ts";
import type { Decide } from "../../runtime/change.ts";
import type { Inherited } from "../../runtime/definitions.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { changeRun } from "../../service/runs/find.ts";
import { launchRun } from "../../service/runs/start.ts";
import { StoreUnavailable } from "../../store/faults.ts";
import type { ScriptRunner } from "../../tasks/script/script.ts";
import type { Trigger } from "../../triggers/trigger.ts";
import type { Command } from "../graph/control.ts";
import type { Launcher } from "../launcher.ts";
import type { Registry } from "../registry.ts";
import { extraOf } from "../rows/extra.ts";
import { scriptRequest } from "../scripts.ts";
import { type Notice, noWorkflow, type Plan, planOf } from "./actions.ts";
import type { SavedHandler } from "./handler.ts";
import { payloadOf, type Received } from "./received.ts";

interface Receiver extends Launcher {
  handlers: Registry<SavedHandler>;
  conditions: ScriptRunner;
  warn(message: string): void;
}

/** Hands an EVENT task's event to its handlers. It throws only when the store is down, and can then be given the event again. */
export async function receiveEvent(conductor: Receiver, notice: Notice, inherited: Inherited): Promise<void> {
  const { catalog, limits } = conductor.needs;
  await catalog.refresh();
  const handlers = conductor.handlers.all().filter((handler) => handler.active && handler.event === notice.event);
  let expansion: Json | undefined;
  const expanded = (): Json => (expansion ??= expand(notice.payload, limits));

  for (const handler of handlers) {
    async function orLog<T>(part: string, work: () => Promise<T>): Promise<T | undefined> {
      try {
        return await work();
      } catch (error) {
        if (error instanceof StoreUnavailable) throw error;
        const reason = maskOf(inherited.masks).text((error as Error).message);
        conductor.warn(`The ${part} of the event handler ${handler.name} failed on ${notice.messageId}: ${reason}`);
        return undefined;
      }
    }
    if (!(await orLog("condition", () => holds(handler, expanded, conductor)))) continue;
    for (const [index, action] of handler.actions.entries()) {
      const key = createHash("sha256").update(`${notice.messageId} ${index} ${handler.name}`).digest("base64url");
      await orLog(`action ${action.action}`, async () => {
        const payload = action.expandInlineJSON ? expanded() : notice.payload;
        const plan = await planOf(action, { ...notice, payload, conductor });
        await carryOut(plan, key.slice(0, 22), handler, conductor, inherited);
      });
    }
  }
}

/** `key` is the same whenever the event is repeated, and the run remembers it. */
async function carryOut(
  plan: Plan,
  key: string,
  handler: SavedHandler,
  { needs }: Launcher,
  { masks, lineage }: Inherited,
): Promise<void> {
  const caller: Principal = { name: actorOf(handler), namespace: needs.namespace, roles: ["operator"], hasKey: true };
  if ("launch" in plan)
    return launchRun(needs, caller, { ...plan.launch, masks, lineage, once: { key, again: "reuse" } }, () => {});
  const decideOnce: Decide = (live) => {
    const { head } = live.run;
    if (hasEnded(head.status) || extraOf(head).actionsDone?.includes(key)) return undefined;
    const command: Command = { op: "actionDone", action: key };
    // The mark is nobody's act, so it stays out of the audit.
    return [
      { ...plan.change(live), masks },
      { event: { type: "control", command }, by: undefined },
    ];
  };
  await changeRun(needs, caller, plan.run, decideOnce, () => {}, { missing: noWorkflow(plan.run).message });
}

/** Conditions run on several threads, and a start that got ahead of another could not share its commit. */
const lines = new WeakMap<Trigger, LimitFunction>();

/** What one action makes of a broker's message. The event's trigger commits that along with the message's id. */
export async function reactTo(conductor: Receiver, trigger: Trigger, message: Received): Promise<Reaction> {
  const inLine = lines.get(trigger) ?? pLimit(1);
  lines.set(trigger, inLine);
  await conductor.needs.catalog.refresh();
  return inLine(reactionOf, conductor, trigger.name, message);
}

async function reactionOf(conductor: Receiver, event: string, message: Received): Promise<Reaction> {
  const { limits } = conductor.needs;
  const handler = conductor.handlers.get(message.handler);
  const action = handler?.active && handler.event === event ? handler.actions[message.action] : undefined;
  if (!handler || !action) throw new Refusal("conflict", `The handler ${message.handler} no longer has this action`);
  const given = payloadOf(event, message);
  const expanded = (): Json => expand(given, limits);
  const holding = holds(handler, expanded, conductor).catch(refused("Its condition"));
  if (!(await holding)) return { skip: "The handler's condition was false" };
  const planning = async (): Promise<Plan> => {
    const payload = action.expandInlineJSON ? expanded() : given;
    return planOf(action, { event, messageId: message.messageId, payload, conductor });
  };
  const plan = await planning().catch(refused(action.action));
  if ("launch" in plan) return plan;
  const decide: Decide = (live) => {
    if (hasEnded(live.run.head.status)) throw new Refusal("conflict", `The workflow ${plan.run} has ended`);
    return { ...plan.change(live), by: actorOf(handler) };
  };
  return { run: plan.run, decide };
}

/** What would go wrong each time that the message came must be recorded, or it would block those behind it. */
function refused(part: string): (error: Error) => never {
  return (error) => {
    throw error instanceof StoreUnavailable ? error : new Refusal("invalid", `${part} failed: ${error.message}`);
  };
}

function actorOf({ name }: SavedHandler): string {
  return `event handler ${name}`;
}

async function holds(
  { condition, evaluatorType }: SavedHandler,
  payload: () => Json,
  conductor: Receiver,
): Promise<boolean> {
  if (!condition?.trim()) return true;
  if (evaluatorType === "value-param") return isTrue(member(payload(), condition));
  const result = await conductor.conditions.run(
    { ...scriptRequest(condition, payload()), nowMs: conductor.needs.clock.now() },
    new AbortController().signal,
  );
  if (result.kind === "failed") throw new Error(result.error);
  return result.kind === "returned" && isTrue(result.value);
}

function isTrue(value: Json | undefined): boolean {
  return value === true || (asNumber(value) ?? 0) > 0;
}

/** Reads the members that are JSON maps or lists written as text. As on Conductor, a list's own texts stay. */
function expand(value: Json, limits: Limits): Json {
  if (typeof value === "string") return expandText(value, limits);
  if (Array.isArray(value)) return value.map((item) => (typeof item === "string" ? item : expand(item, limits)));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, expand(inner, limits)]));
}

function expandText(text: string, limits: Limits): Json {
  const subject = "The JSON in one of the event's texts";
  return (/^\s*[{[]/.test(text) ? tryReadJson(text, subject, limits) : undefined) ?? text;
}
