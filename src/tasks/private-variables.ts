const OWN = /^(BATON_|CONDUCTOR_SECRET_|CONDUCTOR_AUTH_|OTEL_EXPORTER_\w*HEADERS$)/;
/** Others that this process has taken credentials from. */
const withheld = new Set<string>();

export function withholdVariables(...names: string[]): void {
  for (const name of names) withheld.add(name);
}

/** What a command inherits. */
export function publicVariables(): [string, string | undefined][] {
  return Object.entries(process.env).filter(([name]) => !OWN.test(name) && !withheld.has(name));
}
