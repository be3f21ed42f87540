import type { CatalogEditor } from "../../catalog/catalog.ts";
import type { ApiCall, Handler } from "./call.ts";

type Edit = (call: ApiCall, editor: CatalogEditor) => unknown;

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
