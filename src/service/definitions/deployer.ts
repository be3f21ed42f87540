import type { Principal } from "../../access/principal.ts";
import type { CatalogEditor } from "../../catalog/catalog.ts";
import type { Named } from "../../catalog/sets.ts";
import type { Json } from "../../expressions/json.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Needs } from "../needs.ts";

export type GivenDefinition = { kind: "workflow" | "task"; file: string; body: Json };
type SavedDefinition = Named & { file: string; version?: number; submission?: string };

/** Lets a dialect other than that of flows take part in a deploy's one transaction. */
export interface Deployer {
  /** Checks the definitions, and gives what then saves them. */
  prepare(
    given: GivenDefinition[],
    caller: Principal,
  ): Promise<{
    names: Named[];
    differences(): (Named & { diff: string })[];
    save(editor: CatalogEditor): SavedDefinition[];
  }>;
  /** As the catalog stands. */
  latest(named: Named): { version?: number } | undefined;
  /** With all its versions. */
  delete(editor: CatalogEditor, named: Named, caller: Principal): void;
}

export function deployerOf({ definitions }: Needs): Deployer {
  const dialect = definitions.allDialects().find((each) => "deployer" in each);
  if (!dialect) throw new Refusal("invalid", "This server takes only flows.");
  return dialect.deployer as Deployer;
}
