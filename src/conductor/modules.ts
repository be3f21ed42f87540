import { Refusal } from "../runtime/refusal.ts";

/** The task types that Baton runs only where `--conductor-modules` names them, since someone's workers may serve them. */
const MODULES = ["KAFKA_PUBLISH", "JDBC"] as const;

export type Module = (typeof MODULES)[number];

export function isModule(type: string): type is Module {
  return (MODULES as readonly string[]).includes(type);
}

export function readModules(names: readonly string[] = []): ReadonlySet<string> {
  const unknown = names.find((name) => !isModule(name.toUpperCase()));
  if (unknown !== undefined)
    throw new Refusal("invalid", `"${unknown}" is not a Conductor module. The modules are ${MODULES.join(", ")}.`);
  return new Set(names.map((name) => name.toUpperCase()));
}
