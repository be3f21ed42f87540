import type { CatalogEditor } from "../../catalog/catalog.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { type EventHandler, readHandler, type SavedHandler } from "../events/handler.ts";
import type { ApiCall, Routes } from "./call.ts";
import { editing, reading, saving } from "./editing.ts";

function shown({ hasKey: _, ...handler }: SavedHandler): EventHandler {
  return handler;
}

function found({ conductor }: ApiCall, name: string): SavedHandler {
  const handler = conductor.handlers.get(name);
  if (!handler) throw new Refusal("missing", `EventHandler with name ${name} not found!`);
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
  "GET /event": reading((call) => call.conductor.handlers.all().map(shown)),
  "GET /event/:event": reading((call) => {
    const activeOnly = call.flag("activeOnly", true);
    const handlers = call.conductor.handlers.all().map(shown);
    return handlers.filter(({ event, active }) => event === call.segment("event") && (active || !activeOnly));
  }),
  "GET /event/handler/:name": reading((call) => shown(found(call, call.segment("name")))),
};
