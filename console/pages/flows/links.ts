import { path, type Query, withQuery } from "../../api/client.ts";

/** The dialect of YAML flows, which an address need not name. */
export const YAML = "flow";

export type Named = { name: string; dialect: string };

function dialectQuery(dialect: string): Query {
  return { dialect: dialect === YAML ? undefined : dialect };
}

export function flowHref({ name, dialect }: Named, query: Query = {}): string {
  return withQuery(path`/flows/${name}`, { ...dialectQuery(dialect), ...query });
}

export function designerHref({ name, dialect }: Named): string {
  return withQuery(path`/designer/${name}`, dialectQuery(dialect));
}

/** Without a dialect, it is the first that has the name. Without a version, it is the latest. */
export function definitionUrl({ name, dialect }: Named, version?: number | string): string {
  return withQuery(path`/v1/definitions/${name}`, { dialect, version });
}
