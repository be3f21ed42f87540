import { demandReach } from "../../access/principal.ts";
import type { CatalogEditor } from "../../catalog/catalog.ts";
import type { Json } from "../../expressions/json.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { type Check, type Checked, checkAll } from "../check.ts";
import { demandCopiable, demandFew } from "../registering.ts";
import type { TaskDef } from "../schemas/definitions.ts";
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

/** For a request whose body gives these definitions. It saves all or none, and checks them outside the transaction. */
export function saving<Kind extends Exclude<Check, "draft">>(
  kind: Kind,
  itemsOf: (call: ApiCall) => Json[],
  save: (call: ApiCall, editor: CatalogEditor, def: Checked<Kind>) => void,
  answer?: (defs: Checked<Kind>[]) => unknown,
): Handler {
  return reading(async (call) => {
    const { conductor } = call;
    const items = itemsOf(call);
    demandFew(items);
    const defs = await checkAll(kind, items, conductor.surroundings);
    for (const item of items) await conductor.anonymous.demandSavable(item);
    if (kind === "task") await demandCopiable(conductor, defs as TaskDef[]);
    await call.needs.catalog.edit((editor) => {
      for (const def of defs) save(call, editor, def);
    });
    return answer?.(defs);
  });
}

export function wholeBody(call: ApiCall): Json[] {
  return [call.json()];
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
