import { type JsonObject, parseJson, stringifyJson } from "../../expressions/json.ts";
import { inSlices } from "../../expressions/slices.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { switchTrigger } from "../../service/triggers/triggers.ts";
import { type Schedule, Timetable } from "../../triggers/timetable.ts";
import { type Trigger, triggerId } from "../../triggers/trigger.ts";
import { whyKeyed } from "../anonymous.ts";
import { checkStart } from "../check.ts";
import { EVENTS_OWNER } from "../events/triggers.ts";
import { CONDUCTOR } from "../rows/extra.ts";
import { pauseEntry } from "../schedules/launch.ts";
import { readSchedule, type SavedSchedule, savedOf, timesOf, type WorkflowSchedule } from "../schedules/schedule.ts";
import { readShape, texts } from "../schemas/fields.ts";
import type { ApiCall, Handler, Routes } from "./call.ts";
import { reading } from "./editing.ts";
import { findExecutions, pageOf } from "./schedule-executions.ts";
import { demandStart } from "./workflows.ts";

const MAX_NEXT_TIMES = 5;
const MAX_BULK_NAMES = 1000;

function notFound(name: string): Refusal {
  return new Refusal("missing", `Schedule '${name}' not found`);
}

function plain(value: object): JsonObject {
  return parseJson(stringifyJson(value)) as JsonObject;
}

function editable({ principal }: ApiCall, row: Trigger): SavedSchedule {
  if (!principal.hasKey && whyKeyed(savedOf(row))) throw new Refusal("unauthorized", `${row.name} needs a key.`);
  return savedOf(row);
}

async function visibleRows({ conductor, principal }: ApiCall, name?: string): Promise<Trigger[]> {
  const rows = await conductor.needs.store.triggers.list<Trigger>({
    dialect: CONDUCTOR,
    kind: "schedule",
    owner: name,
  });
  return rows.filter((row) => principal.hasKey || !whyKeyed(savedOf(row)));
}

async function visibleSchedules(call: ApiCall): Promise<WorkflowSchedule[]> {
  const workflow = call.text("workflowName");
  const schedules = (await visibleRows(call)).map((row) => savedOf(row).schedule);
  return schedules.filter(({ startWorkflowRequest }) => !workflow || startWorkflowRequest.name === workflow);
}

function pauseAll(isPaused: boolean): Handler {
  return ({ conductor, principal: { hasKey, name } }) =>
    conductor.needs.catalog.edit((editor) => {
      const keyed = pauseEntry(true);
      if (!isPaused && !hasKey && conductor.needs.catalog.get(keyed.kind, keyed.name))
        throw new Refusal("unauthorized", "The scheduler was paused with a key, so resuming it needs one.");
      editor.audit({ by: name, action: isPaused ? "schedule.pause" : "schedule.resume", target: "*" });
      if (isPaused) editor.put({ ...pauseEntry(hasKey), body: "" });
      else for (const entry of [hasKey, false].map(pauseEntry)) editor.delete(entry);
      return { status: "done" };
    });
}

/** Stores what `decide` makes of a schedule. Nothing deletes it. */
async function edit(
  call: ApiCall,
  verb: string,
  name: string,
  decide: (before: SavedSchedule | undefined) => SavedSchedule | undefined,
  times?: Schedule,
): Promise<void> {
  const { store, clock, scheduler } = call.needs;
  if (name === EVENTS_OWNER) throw new Refusal("invalid", `The name ${name} is kept for event handlers.`);
  await store.transaction(async (transaction) => {
    await transaction.audit.write([{ by: call.principal.name, action: `schedule.${verb}`, target: name }], clock.now());
    await scheduler.declare(transaction, { dialect: CONDUCTOR, owner: name }, ([row]) => {
      const saved = decide(row && editable(call, row));
      if (!saved) return [];
      const extra = plain(saved);
      return [{ name, kind: "schedule", schedule: times, enabled: !saved.schedule.paused, extra }];
    });
  });
  scheduler.wake();
}

async function setPaused(call: ApiCall, name: string, paused: boolean): Promise<void> {
  const { store, clock } = call.needs;
  const [found] = await store.triggers.list<Trigger>({ id: triggerId(store.namespace, CONDUCTOR, name, name) });
  if (!found) throw notFound(name);
  await switchTrigger(call.needs, call.principal, found, {
    enabled: !paused,
    action: paused ? "schedule.pause" : "schedule.resume",
    target: name,
    extraOf(row) {
      const before = editable(call, row);
      if (!paused && !before.schedule.paused) throw new Refusal("missing", `Schedule '${name}' is not paused`);
      const pausedReason = paused ? call.text("reason") : undefined;
      return plain({ ...before, schedule: { ...before.schedule, paused, pausedReason, updatedTime: clock.now() } });
    },
  });
}

function bulk(paused: boolean): Handler {
  return async (call) => {
    const names = readShape(texts, call.jsonList());
    if (names.length > MAX_BULK_NAMES) throw new Refusal("invalid", `Give at most ${MAX_BULK_NAMES} names`);
    const [successes, failures]: [string[], [string, string][]] = [[], []];
    for (const name of names) {
      try {
        await setPaused(call, name, paused);
        successes.push(name);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        failures.push([name, error.message]);
      }
    }
    return { bulkErrorResults: Object.fromEntries(failures), bulkSuccessfulResults: successes };
  };
}

const pause: Handler = (call) => setPaused(call, call.segment("name"), true);
const resume: Handler = (call) => setPaused(call, call.segment("name"), false);

export const SCHEDULE_ROUTES: Routes = {
  "POST /scheduler/schedules": reading(async (call) => {
    const schedule = readSchedule(call.json());
    const request = await checkStart(schedule.startWorkflowRequest, call.conductor.surroundings);
    schedule.startWorkflowRequest = plain(request);
    demandStart(call, request);
    await call.conductor.anonymous.demandSavable(schedule);
    const times = await inSlices(timesOf(schedule, call.needs.limits));
    await edit(
      call,
      "save",
      schedule.name,
      (before) => {
        schedule.updatedTime = call.needs.clock.now();
        schedule.createTime = before?.schedule.createTime ?? schedule.updatedTime;
        return { schedule };
      },
      times,
    );
    return schedule;
  }),
  "GET /scheduler/schedules": visibleSchedules,
  "GET /scheduler/schedules/search": async (call) => {
    const part = call.text("scheduleName") ?? "";
    const isWanted = ({ name, paused }: WorkflowSchedule): boolean =>
      name.includes(part) && paused === call.flag("paused", paused);
    return pageOf(call, (await visibleSchedules(call)).filter(isWanted));
  },
  "GET /scheduler/schedules/:name": async (call) => {
    const [row] = await visibleRows(call, call.segment("name"));
    if (!row) throw notFound(call.segment("name"));
    return savedOf(row).schedule;
  },
  "DELETE /scheduler/schedules/:name": (call) =>
    edit(call, "delete", call.segment("name"), (before) => {
      if (!before) throw notFound(call.segment("name"));
      return undefined;
    }),
  // The SDKs do not agree on the methods of these.
  "PUT /scheduler/schedules/:name/pause": pause,
  "GET /scheduler/schedules/:name/pause": pause,
  "PUT /scheduler/schedules/:name/resume": resume,
  "GET /scheduler/schedules/:name/resume": resume,
  "GET /scheduler/admin/pause": pauseAll(true),
  "POST /scheduler/admin/pause": pauseAll(true),
  "GET /scheduler/admin/resume": pauseAll(false),
  "POST /scheduler/admin/resume": pauseAll(false),
  // A firing is one transaction, so none is ever left to requeue.
  "GET /scheduler/admin/requeue": () => ({ "recordIds.size": 0, sampleIds: [] }),
  "PUT /scheduler/bulk/pause": bulk(true),
  "PUT /scheduler/bulk/resume": bulk(false),
  "GET /scheduler/nextFewSchedules": async (call) => {
    const times = {
      cronExpression: call.required("cronExpression"),
      scheduleStartTime: call.integer("scheduleStartTime"),
      scheduleEndTime: call.integer("scheduleEndTime"),
    };
    const schedule = await inSlices(timesOf(times, call.needs.limits));
    const count = Math.min(call.integer("limit") ?? MAX_NEXT_TIMES, MAX_NEXT_TIMES);
    return inSlices(new Timetable(schedule).upcoming(call.needs.clock.now(), count));
  },
  "GET /scheduler/search/executions": async (call) => pageOf(call, await findExecutions(call, await visibleRows(call))),
};
