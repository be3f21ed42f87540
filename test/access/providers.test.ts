import { describe, expect, test } from "vitest";
import { Oidc } from "../../src/access/oidc.ts";
import { ENTRA, GOOGLE, startProvider } from "./providers.ts";
import { openGuarded } from "./rig.ts";

const GROUP = "9e8d7c6b-1111-4222-8333-444455556666";
const MANY_GROUPS = [GROUP, ...Array.from({ length: 200 }, (_, index) => `group-${index}`)];
const OWNER = { sub: "s1", email: "Keeper@example.com" };
const ROLES = [
  ["keeper@example.com", "admin"],
  [GROUP, "operator"],
  ["example.com", "viewer"],
  ["Baton.Author", "author"],
  ["oidc:named", "viewer"],
];

/** Gives the person's name and roles with what the audit says, or else the refusal. */
async function signIn(provider, account, settings = {}, namespace = undefined) {
  const { clientId, secret: clientSecret } = provider;
  const issuer = await startProvider(provider, account);
  const defaults = { scope: "openid email profile", groupsClaim: "groups", roles: ROLES };
  const { app, audit, team } = await openGuarded({
    oidc: new Oidc({ issuer, clientId, clientSecret, ...defaults, ...settings }),
  });
  if (namespace) await team(namespace);
  const jar = ({ cookies }) => Object.fromEntries(cookies.map(({ name, value }) => [name, value]));
  const left = await app.inject("/auth/oidc");
  if (left.statusCode !== 302) return left.json();
  const back = new URL((await fetch(left.headers.location, { redirect: "manual" })).headers.get("location"));
  const arrived = await app.inject({ url: back.pathname + back.search, cookies: jar(left) });
  if (arrived.statusCode !== 302) return { ...arrived.json(), audit: await audit() };
  return { ...(await app.inject({ url: "/v1/session", cookies: jar(arrived) })).json(), audit: await audit() };
}

const refused = (status, words) => ({ status, message: expect.stringMatching(words), audit: [] });
const KEEPER = { name: "keeper@example.com", roles: ["admin"] };

describe("Google", () => {
  test.each([true, "true"])("an address whose email_verified is %j has its role", async (email_verified) => {
    expect(await signIn(GOOGLE, { ...OWNER, email_verified })).toMatchObject(KEEPER);
  });

  test("a rule gives a role in a namespace, once that exists", async () => {
    const [account, settings] = [{ ...OWNER, email_verified: true }, { roles: [[KEEPER.name, "red/author"]] }];
    expect(await signIn(GOOGLE, account, settings)).toMatchObject(refused(403, /only in red, which an admin/));
    expect(await signIn(GOOGLE, account, settings, "red")).toMatchObject({ namespace: "red", roles: ["author"] });
  });

  test("a Workspace domain serves as a group, and an address in it alone does not", async () => {
    const account = { sub: "s2", email: "other@example.com", email_verified: true };
    const settings = { groupsClaim: "hd" };
    expect(await signIn(GOOGLE, { ...account, hd: "example.com" }, settings)).toMatchObject({ roles: ["viewer"] });
    expect(await signIn(GOOGLE, account, settings)).toMatchObject(refused(403, /sent no "hd"/));
  });

  test.each([
    [{ email_verified: false }, /^oidc:s1 has no role.*not verified the address Keeper@example.com/],
    [{ email_verified: "false" }, /not verified/],
    [{ email_verified: false, xms_edov: true }, /not verified/],
    [{ email_verified: true, email: "\u212Aeeper@example.com" }, /^\u212Aeeper@example.com has no role/],
    [{ email_verified: true, email: "example.com" }, /^oidc:s1 has no role/],
  ])("%j gains nobody's role", async (claims, words) => {
    expect(await signIn(GOOGLE, { ...OWNER, ...claims })).toMatchObject(refused(403, words));
  });

  test("a wrong client is told in the provider's words", async () => {
    expect(await signIn(GOOGLE, OWNER, { clientId: "other" })).toMatchObject(
      refused(401, /token answered 401 \(invalid_client: The OAuth client was not found\)/),
    );
  });
});

describe("Entra", () => {
  test("an address counts with xms_edov, and without it the refusal names that claim", async () => {
    expect(await signIn(ENTRA, { ...OWNER, xms_edov: true })).toMatchObject(KEEPER);
    for (const claims of [{}, { xms_edov: false }, { preferred_username: OWNER.email, upn: OWNER.email }])
      expect(await signIn(ENTRA, { ...OWNER, ...claims })).toMatchObject(refused(403, /optional claim xms_edov/));
  });

  test("without it, a group or the subject gives a role, but not the address's name or role", async () => {
    expect(await signIn(ENTRA, { ...OWNER, groups: [GROUP] })).toMatchObject({ name: "oidc:s1", roles: ["operator"] });
    expect(await signIn(ENTRA, { ...OWNER, sub: "named" })).toMatchObject({ name: "oidc:named", roles: ["viewer"] });
  });

  test("someone in too many groups is told so, and gets in by an app role or an address", async () => {
    const account = { sub: "s1", groups: MANY_GROUPS, roles: ["Baton.Author"] };
    expect(await signIn(ENTRA, account)).toMatchObject(refused(403, /past 200.*--oidc-groups-claim roles/));
    expect(await signIn(ENTRA, account, { groupsClaim: "roles" })).toMatchObject({ roles: ["author"] });
    expect(await signIn(ENTRA, { ...account, ...OWNER, xms_edov: true })).toMatchObject({
      ...KEEPER,
      audit: [expect.stringContaining("left out the groups")],
    });
  });

  test("a userinfo that answers 401 leaves the ID token to decide", async () => {
    const settings = { scope: "openid email api://baton/use" };
    expect(await signIn(ENTRA, { sub: "s1", groups: [GROUP] }, settings)).toMatchObject({ roles: ["operator"] });
    expect(await signIn(ENTRA, { sub: "s1" }, settings)).toMatchObject(refused(403, /userinfo answered 401/));
  });

  test("a wrong secret, or a person who is not assigned, is told in the provider's words", async () => {
    expect(await signIn(ENTRA, OWNER, { clientSecret: "old" })).toMatchObject(refused(401, /AADSTS7000215/));
    const denial = { error: "access_denied", error_description: "AADSTS50105: The user is not assigned." };
    expect(await signIn({ ...ENTRA, denial }, OWNER)).toMatchObject(refused(401, /access_denied: AADSTS50105/));
  });

  test("the issuer that stands for every tenant is refused", async () => {
    // Given the document's own address, the library lets its issuer differ, as it does on Microsoft's host.
    const everyTenant = await startProvider({ ...ENTRA, path: "/organizations/v2.0" }, OWNER);
    expect(await signIn(ENTRA, OWNER, { issuer: `${everyTenant}/.well-known/openid-configuration` })).toMatchObject({
      status: 503,
      message: expect.stringContaining("your own tenant's id"),
    });
  });
});

describe("any provider", () => {
  test("one that takes the secret only in the body gets it there", async () => {
    const provider = { ...GOOGLE, methods: ["client_secret_post"] };
    expect(await signIn(provider, { ...OWNER, email_verified: true })).toMatchObject(KEEPER);
  });

  test("the userinfo's word for one address does not verify the ID token's other one", async () => {
    const userinfo = () => [200, { sub: "s1", email: "own@example.org", email_verified: true }];
    expect(await signIn({ ...GOOGLE, userinfo }, OWNER)).toMatchObject(refused(403, /^own@example.org has no role/));
  });

  test.each([
    [[503, {}], /userinfo answered 503/],
    [[200, { sub: "another", email: OWNER.email, email_verified: true }], /"sub"/],
  ])("a userinfo that answers %j signs nobody in", async (answer, words) => {
    const account = { sub: "s1", groups: [GROUP] };
    expect(await signIn({ ...GOOGLE, userinfo: () => answer }, account)).toMatchObject(refused(401, words));
  });
});
