import type { Json } from "../../expressions/json.ts";
import type { OldServer } from "./old-server.ts";

/** Each may rest on those before it. */
export const KINDS = ["task", "workflow", "handler", "schedule"] as const;
export type Kind = (typeof KINDS)[number];

/** Where each kind is listed and saved, on either server. */
export const PATHS: Record<Kind, string> = {
  task: "/metadata/taskdefs",
  workflow: "/metadata/workflow",
  handler: "/event",
  schedule: "/scheduler/schedules",
};

/** A server's definitions, as it gave them. One that has no scheduler has no list of schedules. */
export type Inventory = Record<Kind, Json[] | undefined>;

export async function readInventory(server: OldServer): Promise<Inventory> {
  return {
    task: await server.demandList(PATHS.task),
    workflow: await server.demandList(PATHS.workflow),
    handler: await server.demandList(PATHS.handler),
    schedule: await server.list(PATHS.schedule),
  };
}
