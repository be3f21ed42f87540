import { demandReach } from "../../access/principal.ts";
import type { CatalogEditor } from "../../catalog/catalog.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { ApiCall, Handler } from "./call.ts";

type Edit = (call: ApiCall, editor: CatalogEditor) => unknown;

/** Answers from the catalog as it is now, on whichever server it was changed. */
export function reading(handler: Handler): Handler {
  return async (call) => {
    await call.needs.catalog.refresh();
    return handler(call);
  };
}

export function editing(edit: Edit): Handler {
  return (call) => call.needs.catalog.edit((editor) => edit(call, editor));
}

/** For a request whose body is a definition, or a list of them. */
export function saving(edit: Edit): Handler {
  return async (call) => {
    for (const item of [call.json()].flat()) await call.conductor.anonymous.demandSavable(item);
    return editing(edit)(call);
  };
}

/** `savedAt` is Baton's own parameter, with which the console acts only on the definition that it has shown. */
export function demandAsSaved(call: ApiCall, { name, version }: { name: string; version?: number }): void {
  const seenAt = call.integer("savedAt");
  if (seenAt === undefined) return;
  demandReach(call.principal, "flows", name);
  const def = call.conductor.workflows.get(name, version);
  if (seenAt !== (def?.updateTime || def?.createTime))
    throw new Refusal("conflict", `Someone else has saved or deleted "${name}" meanwhile.`);
}
