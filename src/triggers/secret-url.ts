// biome-ignore-all lint/suspicious/noTemplateCurlyInString: it describes the syntax
// A trigger's URL is written out, or has `${{ secrets.NAME }}` for all of it or a part. It is stored as it was written.
import { SECRET_NAME } from "../expressions/secret-name.ts";
import { TEMPLATE_START } from "../expressions/template.ts";
import { type BrokerUrl, brokerUrlRefusal, readBrokerUrl } from "../tasks/brokers/url.ts";
import type { Guard } from "../tasks/guard.ts";
import type { Server, Setting } from "./kind.ts";

const SECRET = /\$\{\{\s*secrets(?:\.([\w-]+)|\[\s*["']([\w-]+)["']\s*\])\s*\}\}/g;
/** The user and password, which end at the last `@` before the query. */
const CREDENTIALS = /(?<=^[^/]*:\/\/)[^?]*@/;

/** Gives the text to store, and reports any expression that is not a secret's name. */
export function readSecretUrl(setting: Setting): string {
  const written = setting.text.trim();
  if (
    written.replace(SECRET, "").includes(TEMPLATE_START) ||
    !secretsIn(written).every((name) => SECRET_NAME.test(name))
  )
    setting.report("value.invalid", "The only expression that a trigger's URL can hold is ${{ secrets.NAME }}.");
  return written;
}

export function secretsIn(written: string): string[] {
  return [...written.matchAll(SECRET)].map(([, name, quoted]) => String(name ?? quoted));
}

/** The URL without its user and password, if the rest of it is known before any secret is. */
export function knownPartOf(written: string): string | undefined {
  const rest = written.replace(CREDENTIALS, "");
  return rest.includes(TEMPLATE_START) ? undefined : rest;
}

/** Which options a URL may have is for its client to say. Throws if it is no URL with a host. */
export function partsOf(url: string): BrokerUrl {
  return readBrokerUrl(url, { port: 1, options: [...new URLSearchParams(/\?.*/s.exec(url)?.[0]).keys()] });
}

/** Why a guarded namespace may not use it, as far as its text tells. */
export function writtenUrlRefusal(written: string, guard: Guard): string | undefined {
  try {
    return brokerUrlRefusal(partsOf(knownPartOf(written) ?? ""), guard);
  } catch {
    return undefined;
  }
}

/** For people. It has no user, password or query. */
export function shownUrl(written: string): string {
  return written.replace(CREDENTIALS, "").replace(/\?.*/s, "");
}

/** The URL to connect to. Throws if a secret is missing. A source that has asked for a secret is restarted when that changes. */
export function fillUrl(written: string, { secret }: Pick<Server, "secret">): string {
  const credentials = CREDENTIALS.exec(written);
  const [from, to] = credentials ? [credentials.index, credentials.index + credentials[0].length] : [0, 0];
  return written.replace(SECRET, (_all, plain: string | undefined, quoted: string, at: number) => {
    const name = plain ?? quoted;
    const value = secret(name);
    if (!value) throw new Error(`There is no secret "${name}". Set it with "baton secrets set ${name}"`);
    return at >= from && at < to ? asCredentials(value) : value.trim();
  });
}

/** A password may have any character. One that is percent-encoded already, as a task needs it, stays as it is. */
function asCredentials(value: string): string {
  const encoded = value.replace(/[^:]/gu, encodeURIComponent);
  try {
    decodeURIComponent(value);
    return /[/?#@\s]/.test(value) ? encoded : value;
  } catch {
    return encoded;
  }
}
