export function baseOf(path: string): string {
  return /^\/ns\/[\w-]+(?=[/?]|$)/.exec(path)?.[0] ?? "";
}

/** What this page's address begins with. Going to another namespace loads the page anew, which drops all that was read. */
export const BASE: string = baseOf(location.pathname);
export const NAMESPACE: string | undefined = BASE.split("/")[2];

/** For a stream, a download or an image, which are asked for without headers. */
export function inNamespace(url: string): string {
  return NAMESPACE ? `${url}${url.includes("?") ? "&" : "?"}namespace=${NAMESPACE}` : url;
}
