import { existsSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { createSecureContext } from "node:tls";
import { newKey } from "../access/credentials.ts";
import { ensureKeyFile } from "../access/key-file.ts";
import type { Oidc } from "../access/oidc.ts";
import { DEFAULT_NAMESPACE, NAMESPACE_NAME } from "../engine/namespace.ts";
import { Refusal } from "../runtime/refusal.ts";
import { dataPaths } from "../server/data-folder.ts";
import type { Tls } from "../server/server.ts";
import { isDatabaseUrl } from "../store/connect.ts";
import type { OptionsOf } from "./usage/table.ts";

const MIN_KEY_LENGTH = 32;

export function readSecretsKey(file: string | undefined, option = "--secrets-key"): string | undefined {
  if (file === undefined) return undefined;
  // The name is not repeated, since the key itself may have been given in its place.
  if (!existsSync(file)) throw new Refusal("invalid", `${option} names a file, and there is no such file.`);
  const key = readFileSync(file, "utf8").trim();
  if (key.length >= MIN_KEY_LENGTH) return key;
  throw new Refusal(
    "invalid",
    `${file} must hold ${MIN_KEY_LENGTH} or more random characters, as from "openssl rand -base64 32".`,
  );
}

export function readTls({ tlsCert, tlsKey }: OptionsOf<"serve">): Tls | undefined {
  if (tlsCert === undefined && tlsKey === undefined) return undefined;
  if (tlsCert === undefined || tlsKey === undefined)
    throw new Refusal("invalid", "Give both --tls-cert and --tls-key.");
  try {
    const tls = { cert: readFileSync(tlsCert), key: readFileSync(tlsKey) };
    createSecureContext(tls);
    return tls;
  } catch (error) {
    throw new Refusal(
      "invalid",
      `${tlsCert} and ${tlsKey} are not a PEM certificate and its key: ${(error as Error).message}`,
    );
  }
}

export async function openOidc(options: OptionsOf<"serve">): Promise<Oidc | undefined> {
  const { oidcIssuer: issuer, oidcClientId: clientId, oidcRole = [] } = options;
  if (issuer === undefined && clientId === undefined && oidcRole.length === 0) return undefined;
  if (issuer === undefined || clientId === undefined || oidcRole.length === 0)
    throw new Refusal("invalid", "OpenID Connect needs --oidc-issuer, --oidc-client-id and at least one --oidc-role.");
  const roles = oidcRole.map((pair): [string, string] => {
    const [, who, namespace = DEFAULT_NAMESPACE, role] = /^(.+)=(?:(.+)\/)?([\w-]+)$/.exec(pair) ?? [];
    if (who && role && role !== "agent" && NAMESPACE_NAME.test(namespace))
      return [who, namespace === DEFAULT_NAMESPACE ? role : `${namespace}/${role}`];
    throw new Refusal(
      "invalid",
      `Write --oidc-role as GROUP=ROLE or ADDRESS=ROLE, or with NAMESPACE/ROLE, not as "${pair}".`,
    );
  });
  const { Oidc } = await import("../access/oidc.ts");
  const { oidcScope: scope, oidcGroupsClaim: groupsClaim } = options;
  const clientSecret = process.env.BATON_OIDC_CLIENT_SECRET;
  return new Oidc({ issuer, clientId, clientSecret, scope, groupsClaim, roles });
}

/** A run that is kept in a file must open again, so its key is kept beside it, where a server would look. */
export function secretsKeyOfRun(db: string | undefined, given: string | undefined): string | undefined {
  if (db === undefined || db === ":memory:") return newKey();
  if (given !== undefined || isDatabaseUrl(db)) return readSecretsKey(given);
  const file = dataPaths(dirname(db)).secretsKey;
  const hasSecrets = Object.keys(process.env).some((name) => /^(BATON|CONDUCTOR)_SECRET_/.test(name));
  return hasSecrets || existsSync(file) ? ensureKeyFile(file) : undefined;
}
