/** All that was stored before there were namespaces is in this one, and so is all that names none. */
export const DEFAULT_NAMESPACE = "default";

/** It is part of URLs and of the store's keys. */
export const NAMESPACE_NAME = /^[a-z\d][a-z\d_-]{0,31}$/;
export const NAMESPACE_RULE = "up to 32 lower-case letters, digits, - and _, beginning with a letter or digit";
export const NAMESPACE_HEADER = "baton-namespace";

/** What comes before the path of each of the console's pages. */
export function consoleBase(namespace = DEFAULT_NAMESPACE): string {
  return namespace === DEFAULT_NAMESPACE ? "" : `/ns/${namespace}`;
}
