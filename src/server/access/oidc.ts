import * as client from "openid-client";
import { fetch } from "undici";
import type { Grant } from "../../runtime/principal.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { ownDispatcher } from "../../tasks/http-dispatcher.ts";
import { isLoopback } from "../loopback.ts";

export interface OidcSettings {
  issuer: string;
  clientId: string;
  clientSecret?: string;
  scope: string;
  /** The claim that lists a person's groups. */
  groupsClaim: string;
  /** Each gives a role to the members of a group, or to one verified mail address. */
  roles: [who: string, role: string][];
}

/** What the browser keeps between leaving for the provider and coming back. */
interface Departure {
  state: string;
  nonce: string;
  verifier: string;
}

const dispatcher = ownDispatcher();
/** Node's own `fetch` heeds no proxy. undici's types are those of another version than Node's. */
const fetchFromProvider = ((url: string, init: object) => fetch(url, { ...init, dispatcher })) as client.CustomFetch;

/** Signs people in through an OpenID Connect provider: the code flow, with PKCE. */
export class Oidc {
  private readonly settings: OidcSettings;
  private discovered: client.Configuration | undefined;

  constructor(settings: OidcSettings) {
    this.settings = settings;
  }

  async begin(redirectUri: string): Promise<{ url: URL; departure: Departure }> {
    const departure = {
      state: client.randomState(),
      nonce: client.randomNonce(),
      verifier: client.randomPKCECodeVerifier(),
    };
    const url = client.buildAuthorizationUrl(await this.provider(), {
      redirect_uri: redirectUri,
      scope: this.settings.scope,
      state: departure.state,
      nonce: departure.nonce,
      code_challenge: await client.calculatePKCECodeChallenge(departure.verifier),
      code_challenge_method: "S256",
    });
    return { url, departure };
  }

  /** Takes the URL that the provider sent the browser back to. */
  async finish(arrival: URL, departure: Departure): Promise<Grant> {
    const claims = await this.claimsOf(await this.provider(), arrival, departure).catch((error: Error) => {
      const reason = "error" in error ? `${error.message} (${error.error})` : error.message;
      throw new Refusal("unauthorized", `The sign-in failed: ${reason}.`);
    });
    // An address that the provider has not verified may be anyone's.
    const email = claims.email_verified === true ? claims.email?.toLowerCase() : undefined;
    const groups: unknown[] = [claims[this.settings.groupsClaim]].flat();
    const given = this.settings.roles.filter(([who]) => who.toLowerCase() === email || groups.includes(who));
    const name = email?.includes("@") ? email : `oidc:${claims.sub}`;
    if (given.length === 0)
      throw new Refusal("forbidden", `${name} has no role here. An admin gives one with --oidc-role.`);
    return { name, roles: [...new Set(given.map(([, role]) => role))] };
  }

  /** Some providers put the groups in the ID token, and others give them only when asked. */
  private async claimsOf(
    provider: client.Configuration,
    arrival: URL,
    departure: Departure,
  ): Promise<client.UserInfoResponse> {
    const tokens = await client.authorizationCodeGrant(provider, arrival, {
      pkceCodeVerifier: departure.verifier,
      expectedState: departure.state,
      expectedNonce: departure.nonce,
    });
    const claims = tokens.claims() as client.IDToken;
    const canAsk = provider.serverMetadata().userinfo_endpoint !== undefined;
    return { ...(canAsk && (await client.fetchUserInfo(provider, tokens.access_token, claims.sub))), ...claims };
  }

  /** Asked for at the first sign-in, so that a provider which is down keeps no server from starting. */
  private async provider(): Promise<client.Configuration> {
    const { issuer, clientId, clientSecret } = this.settings;
    const url = new URL(issuer);
    // Basic is the one method that every provider must take.
    const authentication = clientSecret ? client.ClientSecretBasic(clientSecret) : client.None();
    const execute = isLoopback(url.hostname) ? [client.allowInsecureRequests] : [];
    this.discovered ??= await client
      .discovery(url, clientId, undefined, authentication, { execute, [client.customFetch]: fetchFromProvider })
      .catch((error: Error) => {
        throw new Refusal("unavailable", `The sign-in provider at ${url.origin} cannot be used: ${error.message}.`);
      });
    return this.discovered;
  }
}
