import type { Database } from "./database.ts";
import { StoreUnavailable } from "./faults.ts";

export function isDatabaseUrl(db: string): boolean {
  return /^[\w+:]+:\/\//.test(db);
}

/** Only the driver that is needed is loaded. No message repeats the URL, since it may hold a password. */
export async function connectTo(url: string): Promise<Database> {
  const [, scheme = ""] = /^(\w+):\/\//.exec(url) ?? [];
  if (!/^(postgres(ql)?|mysql|mariadb)$/i.test(scheme))
    throw new StoreUnavailable("A database's URL must begin with postgres:// or mysql://");
  if (/^postgres/i.test(scheme)) return (await import("./drivers/postgres/postgres.ts")).openPostgres(url);
  return (await import("./drivers/mysql/mysql.ts")).openMysql(url);
}

/** A password with one of those characters may still parse, with its parts taken for the host and the database. */
export function isWellFormed(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { password, pathname, search, hash } = new URL(text);
  const [firstOption] = search.split("=");
  return !`${pathname}${firstOption}${hash}`.includes("@") && !/%(?![0-9a-f]{2})/i.test(password);
}
