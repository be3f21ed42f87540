import { type Json, type JsonObject, member } from "../expressions/json.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { Grant } from "./principal.ts";

export interface RoleRules {
  /** The claim that lists a person's groups. */
  groupsClaim: string;
  /** Each gives a role to the members of a group, or to the person of that name. */
  roles: [who: string, role: string][];
}

/** What a provider has said of a person. */
export interface Profile {
  subject: string;
  /** The ID token's, and then those of the userinfo if it gave any. */
  claims: JsonObject[];
  /** The status with which the userinfo refused the provider's own token. */
  refusedWith?: number;
}

export interface Person {
  grant: Grant;
  /** Why they may have fewer roles than an admin meant. */
  notes: string[];
}

/** Entra has `xms_edov` in place of `email_verified`, and some providers write either as text. */
export function verifiedAddress(claims: JsonObject): string | undefined {
  const { email, email_verified: isVerified = claims.xms_edov } = claims;
  const isAddress = typeof email === "string" && email.includes("@");
  return isAddress && ["true", "1"].includes(String(isVerified)) ? lowerAscii(email) : undefined;
}

/** Unicode's own rule would make one address of two, as it turns the Kelvin sign into a k. */
function lowerAscii(text: string): string {
  return text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

/** Refuses someone who has no role, and says what may be the cause. */
export function personOf(profile: Profile, { groupsClaim, roles }: RoleRules): Person {
  const { subject, claims, refusedWith } = profile;
  const claim = (name: string): Json | undefined => claims.map((each) => member(each, name)).find(Boolean);
  // An address that the provider has not verified may be anyone's.
  const address = claims.map(verifiedAddress).find(Boolean);
  const groups = [claim(groupsClaim) ?? []].flat();
  const bySubject = `oidc:${subject}`;
  const name = address ?? bySubject;
  const given = roles.filter(([who]) => lowerAscii(who) === address || who === bySubject || groups.includes(who));

  const notes: string[] = [];
  if (!address && claim("email"))
    notes.push(
      `The provider has not verified the address ${claim("email")}, so it counts for nothing. Entra verifies one only with the optional claim xms_edov.`,
    );
  if (
    groups.length === 0 &&
    (member(claim("_claim_names"), groupsClaim) || (groupsClaim === "groups" && claim("hasgroups")))
  )
    notes.push(
      "The provider left out the groups, as Entra does past 200. Have it send only the groups assigned to the application, or use app roles with --oidc-groups-claim roles.",
    );
  if (refusedWith) notes.push(`The provider's userinfo answered ${refusedWith}, so only the ID token was read.`);
  if (given.length > 0) return { grant: { name, roles: [...new Set(given.map(([, role]) => role))] }, notes };
  const found =
    groups.length === 0 ? `The provider sent no "${groupsClaim}".` : `No rule names any of their "${groupsClaim}".`;
  throw new Refusal(
    "forbidden",
    [`${name} has no role here. An admin gives one with --oidc-role.`, found, ...notes].join(" "),
  );
}
