/** They tune Java's drivers, or ask for what Baton always does. Any other that Baton does not know is refused. */
const NEEDLESS = new RegExp(
  `^(${[
    "(connect|socket|login)Timeout|tcp\\w+|autoReconnect|loggerLevel|stringtype|prepareThreshold|defaultRowFetchSize",
    "\\w*PrepStmts?\\w*|preparedStatementCache\\w+|rewriteBatched\\w+|useUnicode|character(Encoding|SetResults)",
    "(server|connection)Timezone|useLegacyDatetimeCode|useJDBCCompliantTimezoneShift|zeroDateTimeBehavior",
  ].join("|")})$`,
  "i",
);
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
  const parameters = [...Object.entries(translated), ...given].flatMap(([name, value]) =>
    value === undefined || NEEDLESS.test(name) ? [] : `${encodeURIComponent(name)}=${encodeURIComponent(value)}`,
  );
  const account = login.some(Boolean) ? `${login.map((part = "") => encodeURIComponent(part)).join(":")}@` : "";
  const address = place.startsWith("//") ? place.slice(2) : `localhost/${place}`;
  return `${scheme}://${account}${address}?${parameters.join("&")}`;
}

function postgresParameters(take: Take): Translated {
  const [ssl, factory, schemas, role] = ["ssl", "sslfactory", "currentSchema", "targetServerType"].map(take);
  const secure = factory?.endsWith(".NonValidatingFactory") ? "require" : "verify-full";
  const path = schemas && `-c search_path=${schemas.replace(/[\\ ]/g, "\\$&")}`;
  return {
    sslmode: take("sslmode") ?? (ssl === "true" || ssl === "" ? secure : undefined),
    options: [take("options"), path].filter(Boolean).join(" ") || undefined,
    application_name: take("ApplicationName"),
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
