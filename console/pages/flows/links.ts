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

/** A flow and a Conductor workflow may have one name. */
export function runsHref({ name, dialect }: Named): string {
  return withQuery("/runs", { flow: name, dialect });
}

/** Without a name, it is a new one. Only a Conductor definition can be edited in a version other than its latest. */
export function designerHref({ name, dialect }: { name?: string; dialect: string }, version?: number): string {
  const query = dialect === YAML ? {} : { dialect, version };
  return withQuery(name === undefined ? "/designer" : path`/designer/${name}`, query);
}

/** Without a dialect, it is the first that has the name. Without a version, it is the latest. */
export function definitionUrl({ name, dialect }: Named, version?: number | string): string {
  return withQuery(path`/v1/definitions/${name}`, { dialect, version });
}
