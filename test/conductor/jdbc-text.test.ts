import { expect, test } from "vitest";
import { numberPlaceholders } from "../../src/conductor/jdbc/placeholders.ts";
import { fromJdbcUrl } from "../../src/conductor/jdbc/url.ts";
import { readMysqlUrl } from "../../src/store/drivers/mysql/url.ts";
import { readPostgresUrl } from "../../src/store/drivers/postgres/url.ts";

test.each([
  "'it''s ?'",
  "E'\\'?'",
  "date'\\'",
  '"a?""?"',
  "$$?$$",
  "$a$ $$ ? $a$",
  "a$b$",
  "-- it's ?\n",
  "/* /* ? */ ' ? */",
])("a placeholder is found on both sides of %j, and not in it", (text) => {
  expect(numberPlaceholders(`?,${text},?`)).toEqual({ query: ` $1 ,${text}, $2 `, count: 2 });
});

test("?? is PostgreSQL's operator", () => {
  expect(numberPlaceholders("a ?? ? AND a ??| b")).toEqual({ query: "a ?  $1  AND a ?| b", count: 1 });
});

test("a PostgreSQL URL keeps its login, schema and TLS", () => {
  const url = "jdbc:postgresql://a:1,b:2/shop?user=me&password=p%40+s&ssl=true&currentSchema=x,y&socketTimeout=5";
  expect(readPostgresUrl(fromJdbcUrl(url), false)).toMatchObject({
    hosts: [
      { address: "a", port: 1 },
      { address: "b", port: 2 },
    ],
    startup: { user: "me", database: "shop", options: "-c search_path=x,y" },
    tls: { mode: "verify-full" },
  });
  expect(readPostgresUrl(fromJdbcUrl(url)).startup.password).toBe("p@ s");
});

test.each([
  ["mysql", "useSSL=false&serverTimezone=UTC", "DISABLED"],
  ["mysql", "useSSL=true&requireSSL=true", "REQUIRED"],
  ["mysql", "useSSL=true&verifyServerCertificate=true", "VERIFY_CA"],
  ["mysql", "sslMode=VERIFY_IDENTITY&useSSL=false", "VERIFY_IDENTITY"],
  ["mariadb", "useSsl=true", "VERIFY_IDENTITY"],
  ["mariadb", "sslMode=trust", "REQUIRED"],
])("jdbc:%s with %s has the TLS mode %s", (scheme, query, mode) => {
  const settings = readMysqlUrl(fromJdbcUrl(`jdbc:${scheme}://db/shop?user=me&password=a/b&${query}`));
  expect(settings).toMatchObject({ host: "db", account: { user: "me", password: "a/b" }, tls: { mode } });
});

test("options that people have in their URLs work", () => {
  const postgres = (query) => readPostgresUrl(fromJdbcUrl(`jdbc:postgresql://db/shop?user=me&${query}`), false);
  const ignored = "charset=utf8&parseTime=true&interpolateParams=true&reWriteBatchedInserts=true&useSSL=false";
  expect(postgres(`${ignored}&sslmode=require&channelBinding=require&gssEncMode=disable&readOnly=true`)).toMatchObject({
    channelBinding: "require",
    tls: { mode: "require" },
    startup: { options: "-c default_transaction_read_only=on" },
  });
  const tuning = "allowMultiQueries=true&useCursorFetch=true&enabledTLSProtocols=TLSv1.2&failOverReadOnly=false";
  for (const takesKey of [true, false]) {
    const url = `jdbc:mysql://localhost/shop?${tuning}&createDatabaseIfNotExist=true&allowPublicKeyRetrieval=${takesKey}`;
    expect(readMysqlUrl(fromJdbcUrl(url)).account.allowPublicKeyRetrieval).toBe(takesKey);
  }
});

test("a protection that Baton lacks is refused", () => {
  expect(() => readMysqlUrl(fromJdbcUrl("jdbc:mysql://db/shop?trustCertificateKeyStoreUrl=a"))).toThrow(/no option/);
});
