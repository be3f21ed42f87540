/** No table changes. It keeps earlier releases, which cannot read what is sealed, from opening the store. */
export function sealing(): string[] {
  return [];
}
