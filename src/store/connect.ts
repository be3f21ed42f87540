import type { Database } from "./database.ts";
import { StoreUnavailable } from "./store.ts";

export function isDatabaseUrl(db: string): boolean {
  return /^[\w+:]+:\/\//.test(db);
}

/** Only the driver that is needed is loaded. No message repeats the URL, since it may hold a password. */
export async function connectTo(url: string): Promise<Database> {
  const [, scheme = ""] = /^(\w+):\/\//.exec(url) ?? [];
  if (!/^(postgres(ql)?|mysql|mariadb)$/i.test(scheme))
    throw new StoreUnavailable("A database's URL must begin with postgres:// or mysql://");
  if (!URL.canParse(url))
    throw new StoreUnavailable(
      "The database's URL is not valid. Write a #, / or ? in its password as %23, %2F or %3F.",
    );
  if (/^postgres/i.test(scheme)) return (await import("./postgres.ts")).openPostgres(url);
  if (new URL(url).pathname.length < 2)
    throw new StoreUnavailable("The URL must name a database, as in mysql://user@host/baton");
  return (await import("./mysql.ts")).openMysql(url);
}
