import * as client from "openid-client";
import { fetch, Response } from "undici";
import type { JsonObject } from "../expressions/json.ts";
import { Refusal } from "../runtime/refusal.ts";
import { ownDispatcher } from "../tasks/http/dispatcher.ts";
import { isLoopback } from "../tasks/loopback.ts";
import { type Person, type Profile, personOf, type RoleRules, verifiedAddress } from "./oidc-person.ts";

export interface OidcSettings extends RoleRules {
  issuer: string;
  clientId: string;
  clientSecret?: string;
  scope: string;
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
  private discovered: client.Configuration | undefined;

  constructor(private readonly settings: OidcSettings) {}

  async begin(redirectUri: string): Promise<{ url: URL; departure: Departure }> {
    const departure = {
      state: client.randomState(),
      nonce: client.randomNonce(),
      verifier: client.randomPKCECodeVerifier(),
    };
    const url = client.buildAuthorizationUrl(await this.provider(), {
      // As it will be written when the code is traded, which is without a default port.
      redirect_uri: new URL(redirectUri).href,
      scope: this.settings.scope,
      state: departure.state,
      nonce: departure.nonce,
      code_challenge: await client.calculatePKCECodeChallenge(departure.verifier),
      code_challenge_method: "S256",
    });
    return { url, departure };
  }

  /** Takes the URL that the provider sent the browser back to. */
  async finish(arrival: URL, departure: Departure): Promise<Person> {
    const profile = await this.profileOf(await this.provider(), arrival, departure).catch(async (error: Error) => {
      throw new Refusal("unauthorized", `The sign-in failed: ${await reasonOf(error)}.`);
    });
    return personOf(profile, this.settings);
  }

  /** Some providers put the groups and the address in the ID token, and others give them only when asked. */
  private async profileOf(provider: client.Configuration, arrival: URL, departure: Departure): Promise<Profile> {
    const tokens = await client.authorizationCodeGrant(provider, arrival, {
      pkceCodeVerifier: departure.verifier,
      expectedState: departure.state,
      expectedNonce: departure.nonce,
    });
    const signed = tokens.claims() as JsonObject;
    const profile = { subject: String(signed.sub), claims: [signed] };
    const isWhole = verifiedAddress(signed) && this.settings.groupsClaim in signed;
    if (isWhole || !provider.serverMetadata().userinfo_endpoint) return profile;
    try {
      const asked = await client.fetchUserInfo(provider, tokens.access_token, profile.subject);
      return { ...profile, claims: [signed, asked as JsonObject] };
    } catch (error) {
      // Entra's refuses a token that is for another API. Going on after a passing fault would give a person two names.
      const status = responseOf(error as Error)?.status;
      if (status === 401 || status === 403) return { ...profile, refusedWith: status };
      throw error;
    }
  }

  /** Asked for at the first sign-in, so that a provider which is down keeps no server from starting. */
  private async provider(): Promise<client.Configuration> {
    const { issuer, clientId, clientSecret } = this.settings;
    const url = new URL(issuer);
    const unusable = (reason: string): Refusal =>
      new Refusal("unavailable", `The sign-in provider at ${url.origin} cannot be used: ${reason}.`);
    const authentication = clientSecret ? withSecret(clientSecret) : client.None();
    const execute = isLoopback(url.hostname) ? [client.allowInsecureRequests] : [];
    this.discovered ??= await client
      .discovery(url, clientId, undefined, authentication, { execute, [client.customFetch]: fetchFromProvider })
      .catch(async (error: Error) => {
        throw unusable(await reasonOf(error));
      });
    // The admin of any tenant could name groups and roles as the rules do.
    if (this.discovered.serverMetadata().issuer.includes("{tenantid}"))
      throw unusable("that issuer stands for every tenant. Put your own tenant's id in --oidc-issuer");
    return this.discovered;
  }
}

/** Basic is the method that a client has unless it was registered with another. */
function withSecret(secret: string): client.ClientAuth {
  return (server, metadata, body, headers) => {
    if (server.token_endpoint_auth_methods_supported?.includes("client_secret_basic") === false)
      return client.ClientSecretPost(secret)(server, metadata, body, headers);
    // The library's own also escapes "-", "_" and ".", which Google's ids have, and Google does not unescape.
    headers.set("authorization", `Basic ${btoa([metadata.client_id, secret].map(encodeURIComponent).join(":"))}`);
  };
}

function responseOf(error: Error): Response | undefined {
  const response = "response" in error ? error.response : error.cause;
  return response instanceof Response ? response : undefined;
}

/** The library's message names only the kind of fault. The provider's own words say what to change. */
async function reasonOf(error: Error): Promise<string> {
  const response = responseOf(error);
  const said = response?.bodyUsed === false ? await response.json().catch(() => undefined) : error;
  const { error: code, error_description: description } = (said ?? {}) as Record<string, unknown>;
  const words = [code, description]
    .filter((part) => typeof part === "string")
    .join(": ")
    .replace(/\.$/, "");
  if (response) return `${response.url} answered ${response.status}${words && ` (${words})`}`;
  if (words) return `the provider answered ${words}`;
  return error.cause instanceof Error ? `${error.message} (${error.cause.message})` : error.message;
}
