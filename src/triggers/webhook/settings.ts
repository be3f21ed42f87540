import { DEFAULT_NAMESPACE } from "../../engine/namespace.ts";
import { matching } from "../../expressions/shapes.ts";

export const SCHEME_NAMES = ["github", "gitlab", "stripe", "slack", "standard", "bearer"] as const;

/** `github` is stored as no scheme. */
export type Webhook = { secret: string; scheme?: (typeof SCHEME_NAMES)[number] };

export const SECRET_NAME = matching(/^[A-Za-z]\w*$/, "a secret's name, such as github, and never the secret itself");

export function hookAddress(flow: string, trigger: string, namespace = DEFAULT_NAMESPACE): string {
  return `POST /v1/hooks/${namespace === DEFAULT_NAMESPACE ? "" : `${namespace}/`}${flow}/${trigger}`;
}
