let pasted: string | undefined;

/** Leaves a text for the designer that opens next. */
export function handOver(text: string): void {
  pasted = text;
}

export function takePasted(): string | undefined {
  const text = pasted;
  pasted = undefined;
  return text;
}
