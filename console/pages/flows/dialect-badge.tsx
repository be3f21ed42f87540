import type { ReactNode } from "react";
import { Badge } from "../../ui/status.tsx";
import { YAML } from "./links.ts";

/** A YAML flow is the usual kind, and has none. */
export function DialectBadge({ dialect }: { dialect: string }): ReactNode {
  return dialect !== YAML && <Badge>{dialect.replace(/^./, (letter) => letter.toUpperCase())}</Badge>;
}
