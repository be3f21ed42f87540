/** Words that the format keeps for what is not built yet. */
const PLANNED = new Set([
  ...["sql", "mail", "copy"],
  ...["agent", "csv", "secrets"],
  ...["schedule", "webhook", "file", "after"],
]);

export function isPlanned(word: string): boolean {
  return PLANNED.has(word);
}

export function notSupported(word: string): string {
  return `"${word}" is not supported yet.`;
}
