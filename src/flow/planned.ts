/** Words that the format keeps for what is not built yet. */
const PLANNED = new Set([...["copy"], ...["agent", "secrets"]]);

export function isPlanned(word: string): boolean {
  return PLANNED.has(word);
}

export function notSupported(word: string): string {
  return `"${word}" is not supported yet.`;
}
