import { StoreUnavailable } from "../faults.ts";

const SHAPE = /^\w+:\/\/(?:([^/?#:]*)(?::([^/?#]*))?@)?([^/?#]*)(?:\/([^?]*))?(?:\?(.*))?$/s;
const HOST = /^(?:\[([^\]]+)\]|([^:[\]]*))(?::(\d*))?$/;

/** Each part is decoded, and empty if it was left out. */
export interface DatabaseUrl {
  user: string;
  password: string;
  hosts: { host: string; port: string }[];
  database: string;
  parameters: [name: string, value: string][];
}

/** Unlike a web address, a database's URL may have several hosts or none, and a + in it is a plus. */
export function splitUrl(text: string): DatabaseUrl {
  const [whole, user = "", password = "", hosts = "", database = "", query = ""] = SHAPE.exec(text.trim()) ?? [];
  const pairs = query.split("&").flatMap((pair) => (pair ? [/^([^=]*)=(.*)$/s.exec(pair) ?? ["", pair]] : []));
  // An @ this late ends a password, whose pieces would be taken for other parts and repeated in errors.
  if (!whole || `${database}${pairs[0]?.[1] ?? ""}`.includes("@")) refuseMalformed();
  return {
    user: decoded(user),
    password: decoded(password),
    hosts: hosts.split(",").map((each) => {
      const [, bracketed, host = "", port = ""] = HOST.exec(each) ?? refuseMalformed();
      return { host: decoded(bracketed ?? host), port };
    }),
    database: decoded(database),
    parameters: pairs.map(([, name = "", value]) =>
      value === undefined
        ? refuseUrl("Each parameter of the URL needs an = and a value")
        : [decoded(name), decoded(value)],
    ),
  };
}

export function refuseUrl(reason: string): never {
  throw new StoreUnavailable(reason);
}

export function oneOf<const Value extends string>(name: string, given: string, values: readonly Value[]): Value {
  return values.find((value) => value === given) ?? refuseUrl(`${name} must be one of ${values.join(", ")}`);
}

export function portFrom(text: string): number {
  const port = /^\d+$/.test(text) ? Number(text) : 0;
  return port > 0 && port < 65536 ? port : refuseUrl("The database's port must be a number from 1 to 65535");
}

function decoded(part: string): string {
  try {
    return part.includes("%00") ? refuseMalformed() : decodeURIComponent(part);
  } catch {
    return refuseMalformed();
  }
}

function refuseMalformed(): never {
  refuseUrl("The database's URL is not valid. Write a #, /, ? or % in its password as %23, %2F, %3F or %25.");
}
