import { isLoopback } from "../loopback.ts";

export type Route = "chat/completions" | "responses" | "embeddings";

const ENDS_IN_ROUTE = /\/((chat\/)?completions|responses|embeddings)$/;
const HOST_FIRST = /^(localhost|[\w-]+(\.[\w-]+)+|[\w-]+(?=:\d)|\[[\da-f:]+\])(:\d+)?([/?]|$)/i;

/** Where a route is, given a host, the API's base or the whole URL of any route. Undefined if the text is none of those. */
export function endpointOf(written: string, route: Route): string | undefined {
  const text = written.trim();
  const lacksScheme = HOST_FIRST.test(text);
  const whole = lacksScheme ? `http://${text}` : text;
  if (!/^https?:\/\//i.test(whole) || !URL.canParse(whole)) return undefined;
  const url = new URL(lacksScheme && !isLoopback(new URL(whole).hostname) ? `https://${text}` : whole);
  const path = url.pathname.replace(/\/$/, "") || "/v1";
  url.pathname = `${path.replace(ENDS_IN_ROUTE, "")}/${route}`;
  return url.href;
}
