import type { CatalogEditor } from "../../catalog/catalog.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { type EventHandler, readHandler } from "../events/handler.ts";
import type { ApiCall, Routes } from "./call.ts";
import { editing, saving } from "./editing.ts";

async function allHandlers({ conductor }: ApiCall): Promise<EventHandler[]> {
  await conductor.needs.catalog.refresh();
  return conductor.handlers.all().map(({ hasKey: _, ...handler }) => handler);
}

function notFound(name: string): Refusal {
  return new Refusal("missing", `EventHandler with name ${name} not found!`);
}

function found({ conductor }: ApiCall, name: string): EventHandler {
  const handler = conductor.handlers.get(name);
  if (!handler) throw notFound(name);
  return handler;
}

function save(call: ApiCall, editor: CatalogEditor, handler: EventHandler): void {
  if (call.conductor.handlers.save(editor, handler, call.principal)) call.isSubmitted = true;
}

export const EVENT_ROUTES: Routes = {
  "POST /event": saving((call, editor) => {
    const added = new Set<string>();
    // The JavaScript SDK sends a list.
    for (const handler of [call.json()].flat().map(readHandler)) {
      if (added.has(handler.name) || call.conductor.handlers.get(handler.name))
        throw new Refusal("conflict", `EventHandler with name ${handler.name} already exists!`);
      added.add(handler.name);
      save(call, editor, handler);
    }
  }),
  "PUT /event": saving((call, editor) => {
    const handler = readHandler(call.json());
    found(call, handler.name);
    save(call, editor, handler);
  }),
  "DELETE /event/:name": editing((call, editor) =>
    call.conductor.handlers.delete(editor, found(call, call.segment("name")), call.principal),
  ),
  "GET /event": allHandlers,
  "GET /event/:event": async (call) => {
    const activeOnly = call.flag("activeOnly", true);
    const handlers = await allHandlers(call);
    return handlers.filter(({ event, active }) => event === call.segment("event") && (active || !activeOnly));
  },
  "GET /event/handler/:name": async (call) => {
    const handler = (await allHandlers(call)).find(({ name }) => name === call.segment("name"));
    if (!handler) throw notFound(call.segment("name"));
    return handler;
  },
};
