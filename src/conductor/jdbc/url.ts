/**
 * Java's drivers have hundreds of options that only tune them, and ignore those that they do not know. These decide where a
 * connection leads, who may read it or what it may do, so they are passed on, to be refused if Baton lacks them.
 */
const ESSENTIAL =
  /ssl|cert|(key|trust)store|gss|auth|binding|publicKey|socks|proxy|socket(?!Timeout)|readOnly|session(Var|_attrs)|initSql|^(host|port|dbname)$/i;
const POSTGRES_ROLES: Record<string, string> = {
  master: "primary",
  secondary: "standby",
  slave: "standby",
  preferSecondary: "prefer-standby",
};
const MARIADB_MODES: Record<string, string> = {
  disable: "DISABLED",
  trust: "REQUIRED",
  "verify-ca": "VERIFY_CA",
  "verify-full": "VERIFY_IDENTITY",
};

/** Removes a parameter, and gives its value. */
type Take = (name: string) => string | undefined;
type Translated = Record<string, string | undefined>;

/** A `jdbc:` URL as the `sql` verb spells it. Any other stays as it is. */
export function fromJdbcUrl(text: string): string {
  const [, scheme = "", place = "", query] = /^jdbc:(\w+):([^?]*)(?:\?(.*))?$/is.exec(text) ?? [];
  if (!scheme) return text;
  if (/^sqlite$/i.test(scheme)) return `sqlite:${place.replace(/^file:/, "") || ":memory:"}`;
  const given = new URLSearchParams(query);
  const take: Take = (name) => {
    const value = given.get(name) ?? undefined;
    given.delete(name);
    return value;
  };
  const login = [take("user"), take("password")];
  const translated = /^postgres/i.test(scheme) ? postgresParameters(take) : mysqlParameters(take, scheme);
  // One that is turned off asks for nothing.
  const isOff = (name: string, value: string): boolean => value === "false" && !/publicKey/i.test(name);
  const essential = [...given].filter(([name, value]) => ESSENTIAL.test(name) && !isOff(name, value));
  const parameters = [...Object.entries(translated), ...essential].flatMap(([name, value]) =>
    value === undefined ? [] : `${encodeURIComponent(name)}=${encodeURIComponent(value)}`,
  );
  const account = login.some(Boolean) ? `${login.map((part = "") => encodeURIComponent(part)).join(":")}@` : "";
  const address = place.startsWith("//") ? place.slice(2) : `localhost/${place}`;
  return `${scheme}://${account}${address}?${parameters.join("&")}`;
}

function postgresParameters(take: Take): Translated {
  const [ssl, factory, schemas, role] = ["ssl", "sslfactory", "currentSchema", "targetServerType"].map(take);
  const secure = factory?.endsWith(".NonValidatingFactory") ? "require" : "verify-full";
  const path = schemas && `-c search_path=${schemas.replace(/[\\ ]/g, "\\$&")}`;
  const readOnly = take("readOnly") === "true" && "-c default_transaction_read_only=on";
  return {
    sslmode: take("sslmode") ?? take("sslMode") ?? (ssl === "true" || ssl === "" ? secure : undefined),
    options: [take("options"), path, readOnly].filter(Boolean).join(" ") || undefined,
    application_name: take("ApplicationName"),
    channel_binding: take("channelBinding"),
    gssencmode: take("gssEncMode"),
    sslnegotiation: take("sslNegotiation"),
    target_session_attrs: role && (POSTGRES_ROLES[role] ?? role),
  };
}

function mysqlParameters(take: Take, scheme: string): Translated {
  const [uses, requires, verifies, trusts] = [
    take("useSSL") ?? take("useSsl"),
    ...["requireSSL", "verifyServerCertificate", "trustServerCertificate"].map(take),
  ].map((value) => value?.toLowerCase());
  const implied = (): string | undefined => {
    if (uses === "false") return "DISABLED";
    if (/^mariadb$/i.test(scheme) && uses === "true") return trusts === "true" ? "REQUIRED" : "VERIFY_IDENTITY";
    if (verifies === "true") return "VERIFY_CA";
    return requires === "true" ? "REQUIRED" : undefined;
  };
  const mode = take("sslMode");
  return { "ssl-mode": mode ? (MARIADB_MODES[mode] ?? mode) : implied(), "ssl-ca": take("serverSslCert") };
}
