import type { FlowDialect } from "./dialect.ts";

export const USES = ["call", "after", "alert"] as const;

export interface Dependent {
  flow: string;
  uses: (typeof USES)[number][];
}

/** The flows that name one, which may be among them. A call whose flow is an expression is known only in its run. */
export async function dependentsOf(flows: FlowDialect, name: string): Promise<Dependent[]> {
  const found: Dependent[] = [];
  for (const saved of await flows.list()) {
    const has = {
      call: await flows.calls(saved, name),
      after: Object.values(saved.triggers).some(({ after }) => after?.flow === name),
      alert: Object.values(saved.alerts).some(({ target }) => target.by === "call" && target.to === name),
    };
    const uses = USES.filter((use) => has[use]);
    if (uses.length > 0) found.push({ flow: saved.name, uses });
  }
  return found;
}
