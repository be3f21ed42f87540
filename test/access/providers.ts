import { generateKeyPairSync, hash, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const TENANT = "3f1c2b7a-5d4e-4f60-8a9b-0c1d2e3f4a5b";
const MAX_GROUPS = 200;

/** As Google's OpenID Connect guide has it, but that its token endpoint reads Basic credentials without unescaping them. */
export const GOOGLE = {
  clientId: "1234567890-abc_def.apps.googleusercontent.com",
  secret: "GOCSPX-made_up-for.this-test",
  path: "",
  methods: ["client_secret_post", "client_secret_basic"],
  unescape: (part) => part,
  wrongClient: { error: "invalid_client", error_description: "The OAuth client was not found." },
  idToken: (account) => account,
  userinfo: (account) => [200, account],
};

/** As Microsoft's references for ID token claims, optional claims and the UserInfo endpoint have it. */
export const ENTRA = {
  clientId: "0a1b2c3d-aaaa-4bbb-8ccc-112233445566",
  secret: "m8Q~made.up_for-this+test",
  path: `/${TENANT}/v2.0`,
  methods: ["client_secret_post", "private_key_jwt", "client_secret_basic"],
  unescape: (part) => decodeURIComponent(part.replaceAll("+", " ")),
  wrongClient: { error: "invalid_client", error_description: "AADSTS7000215: Invalid client secret provided." },
  idToken({ groups, ...account }) {
    const overage = {
      _claim_names: { groups: "src1" },
      _claim_sources: { src1: { endpoint: "https://graph.example" } },
    };
    return { ...account, tid: TENANT, ver: "2.0", ...(groups?.length > MAX_GROUPS ? overage : { groups }) };
  },
  // It is part of Graph, and an access token is for one API only.
  userinfo: ({ sub, email }, scope) =>
    scope.includes("api://") ? [401, { error: { code: "InvalidAuthenticationToken" } }] : [200, { sub, email }],
};

/** A provider on loopback at which `account` is signed in already. Gives its issuer. */
export async function startProvider(provider, account) {
  const server = createServer(async (request, response) => {
    const url = new URL(request.url, issuer);
    const route = ROUTES[url.pathname.split("/").at(-1)];
    const [status, body, headers] = route(new URLSearchParams(url.search || (await text(request))), request.headers);
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const issuer = `http://127.0.0.1:${server.address().port}${provider.path}`;
  const [code, accessToken] = [randomUUID(), randomUUID()];
  let asked: URLSearchParams;

  const ROUTES = {
    "openid-configuration": () => [
      200,
      {
        issuer: issuer.replace("/organizations/", "/{tenantid}/"),
        authorization_endpoint: `${issuer}/authorize`,
        token_endpoint: `${issuer}/token`,
        userinfo_endpoint: `${issuer}/userinfo`,
        token_endpoint_auth_methods_supported: provider.methods,
        id_token_signing_alg_values_supported: ["RS256"],
      },
    ],
    authorize(query) {
      asked = query;
      const answer = new URLSearchParams({ state: query.get("state"), ...(provider.denial ?? { code }) });
      return [302, {}, { location: `${query.get("redirect_uri")}?${answer}` }];
    },
    token(form, { authorization }) {
      const [id, secret] = authorization
        ? atob(authorization.slice("Basic ".length)).split(":").map(provider.unescape)
        : [form.get("client_id"), form.get("client_secret")];
      const isOffered = provider.methods.includes(authorization ? "client_secret_basic" : "client_secret_post");
      if (!isOffered || id !== provider.clientId || secret !== provider.secret) return [401, provider.wrongClient];
      const isProven = hash("sha256", form.get("code_verifier"), "base64url") === asked.get("code_challenge");
      if (form.get("code") !== code || !isProven || form.get("redirect_uri") !== asked.get("redirect_uri"))
        return [400, { error: "invalid_grant" }];
      const iat = Math.floor(Date.now() / 1000);
      const claims = { ...provider.idToken(account), iss: issuer, aud: id, iat, exp: iat + 3600 };
      const signed = [{ alg: "RS256" }, { ...claims, nonce: asked.get("nonce") }]
        .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
        .join(".");
      const idToken = `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
      return [200, { token_type: "Bearer", expires_in: 3599, access_token: accessToken, id_token: idToken }];
    },
    userinfo: (_query, { authorization }) =>
      authorization === `Bearer ${accessToken}` ? provider.userinfo(account, asked.get("scope")) : [401, {}],
  };
  return issuer;
}
