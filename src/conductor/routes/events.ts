import { stringifyJson } from "../../expressions/json.ts";
import type { CatalogEditor } from "../../runtime/catalog.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { type EventHandler, readHandler, type SavedHandler } from "../events/handler.ts";
import { namesSecret } from "../secrets.ts";
import type { ApiCall, Routes } from "./call.ts";

async function visibleHandlers({ conductor, principal }: ApiCall): Promise<EventHandler[]> {
  await conductor.runtime.catalog.refresh();
  return conductor.handlers
    .all()
    .filter(({ hasKey }) => principal.hasKey || !hasKey)
    .map(({ hasKey: _, ...handler }) => handler);
}

function notFound(name: string): Refusal {
  return new Refusal("missing", `EventHandler with name ${name} not found!`);
}

/** One that the caller may replace or delete. */
function ownHandler({ conductor, principal }: ApiCall, name: string): SavedHandler {
  const handler = conductor.handlers.get(name);
  if (!handler) throw notFound(name);
  if (handler.hasKey && !principal.hasKey)
    throw new Refusal("unauthorized", `${name} was registered with a key, so it needs one.`);
  return handler;
}

function save(call: ApiCall, editor: CatalogEditor, handler: EventHandler): void {
  const { hasKey } = call.principal;
  if (!hasKey && namesSecret(stringifyJson(handler)))
    throw new Refusal("unauthorized", `${handler.name} names a secret, so it needs a key.`);
  if (call.conductor.handlers.save(editor, { ...handler, hasKey }, call.principal)) call.isSubmitted = true;
}

export const EVENT_ROUTES: Routes = {
  "POST /event": (call) =>
    call.conductor.runtime.catalog.edit((editor) => {
      const added = new Set<string>();
      // The JavaScript SDK sends a list.
      for (const handler of [call.json()].flat().map(readHandler)) {
        if (added.has(handler.name) || call.conductor.handlers.get(handler.name))
          throw new Refusal("conflict", `EventHandler with name ${handler.name} already exists!`);
        added.add(handler.name);
        save(call, editor, handler);
      }
    }),
  "PUT /event": (call) =>
    call.conductor.runtime.catalog.edit((editor) => {
      const handler = readHandler(call.json());
      ownHandler(call, handler.name);
      save(call, editor, handler);
    }),
  "DELETE /event/:name": (call) =>
    call.conductor.runtime.catalog.edit((editor) =>
      call.conductor.handlers.delete(editor, ownHandler(call, call.segment("name")), call.principal.name),
    ),
  "GET /event": visibleHandlers,
  "GET /event/:event": async (call) => {
    const activeOnly = call.flag("activeOnly", true);
    const handlers = await visibleHandlers(call);
    return handlers.filter(({ event, active }) => event === call.segment("event") && (active || !activeOnly));
  },
  "GET /event/handler/:name": async (call) => {
    const handler = (await visibleHandlers(call)).find(({ name }) => name === call.segment("name"));
    if (!handler) throw notFound(call.segment("name"));
    return handler;
  },
};
