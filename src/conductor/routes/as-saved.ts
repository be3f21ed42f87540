import { demandReach } from "../../access/principal.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { ApiCall } from "./call.ts";

/** `savedAt` is Baton's own parameter, with which the console acts only on the definition that it has shown. */
export function demandAsSaved(call: ApiCall, { name, version }: { name: string; version?: number }): void {
  const seenAt = call.integer("savedAt");
  if (seenAt === undefined) return;
  demandReach(call.principal, "flows", name);
  const def = call.conductor.workflows.get(name, version);
  if (seenAt !== (def?.updateTime || def?.createTime))
    throw new Refusal("conflict", `Someone else has saved or deleted "${name}" meanwhile.`);
}
