import type { CatalogEditor } from "../../catalog/catalog.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { lackedSecrets } from "../../service/triggers/trigger-json.ts";
import { needsSecret } from "../brokers/places.ts";
import type { EventHandler, SavedHandler } from "../events/handler.ts";
import { eventKind } from "../events/triggers.ts";
import type { ApiCall, Routes } from "./call.ts";
import { editing, reading, saving, wholeBody } from "./editing.ts";

function shown({ hasKey: _, ...handler }: SavedHandler): EventHandler {
  return handler;
}

function found({ conductor }: ApiCall, name: string): SavedHandler {
  const handler = conductor.handlers.get(name);
  if (!handler) throw new Refusal("missing", `EventHandler with name ${name} not found!`);
  return handler;
}

function save(call: ApiCall, editor: CatalogEditor, handler: EventHandler): void {
  const { conductor, needs, principal } = call;
  if (conductor.handlers.save(editor, handler, principal)) call.isSubmitted = true;
  if (handler.active && lackedSecrets(needs, eventKind, handler).length > 0)
    conductor.warn(`The event handler ${handler.name} reads nothing yet. ${needsSecret(handler.event)}.`);
}

export const EVENT_ROUTES: Routes = {
  "POST /event": (call) => {
    const added = new Map<string, EventHandler>();
    const add = (_: ApiCall, editor: CatalogEditor, handler: EventHandler): void => {
      // A transaction that is tried again meets the same handler again.
      if ((added.get(handler.name) ?? handler) !== handler || call.conductor.handlers.get(handler.name))
        throw new Refusal("conflict", `EventHandler with name ${handler.name} already exists!`);
      added.set(handler.name, handler);
      save(call, editor, handler);
    };
    // The JavaScript SDK sends a list.
    return saving("handler", () => (Array.isArray(call.json()) ? call.jsonList() : wholeBody(call)), add)(call);
  },
  "PUT /event": saving("handler", wholeBody, (call, editor, handler) => {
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
