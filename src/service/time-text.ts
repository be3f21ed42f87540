export function timeText(atMs: number): string {
  return new Date(atMs).toJSON();
}

export function timeOrNull(atMs: number | undefined): string | null {
  return atMs === undefined ? null : timeText(atMs);
}
