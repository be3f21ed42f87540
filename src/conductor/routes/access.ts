import type { Power } from "../../access/principal.ts";
import type { RouteAccess } from "../../service/http-exchange.ts";

/** What each route needs. The first pattern that fits decides, and a route that fits none is for admins. */
const RULES: [route: RegExp, needs: Power[], ignoresFlows?: true][] = [
  [/^GET \/tasks\/poll\//, ["work"]],
  [/^POST \/tasks\/update-v2$/, ["work"]],
  [/^POST \/tasks(\/:id\/log)?$/, ["work", "operate"]],
  [/^GET \/(tasks\/:id(\/log)?|tasks\/external[\w-]+|version)$/, ["work", "read"]],

  // Some SDKs pause and resume with GET.
  [/^\w+ \/scheduler\/.*\/(pause|resume|requeue)$/, ["operate"], true],
  [/^GET \/(scheduler|event|environment|secrets|queue)\b/, ["read"], true],
  [/^GET \/(workflow|tasks|metadata|admin)\//, ["read"]],
  [/^POST \/workflow\/(bulk\/search|:id\/correlated)$/, ["read"]],

  [/^(POST|PUT|DELETE) \/metadata\/workflow\b/, ["define"]],
  [/^(POST|PUT|DELETE) \/(metadata\/taskdefs|event|scheduler\/schedules|workflow\/test)\b/, ["define"], true],
  [/^(POST|PUT|DELETE) \/(workflow|tasks|queue|admin)\b/, ["operate"]],
];

export function accessOf(route: string): RouteAccess | undefined {
  // As under /v1, these need a key on every server: an author's to read names, and an admin's to change a secret.
  if (/^(POST \/secrets$|GET \/secrets\/)/.test(route)) return { needs: ["define"] };
  const [, needs, ignoresFlows] = RULES.find(([pattern]) => pattern.test(route)) ?? [];
  return needs && { needs, ignoresFlows, isKeyless: true };
}
