const CHOICE_OF_PATHS = /\{(?=[^{}]*,)(?=[^{}]*\/)([^{}]*)\}/;

/** `{a/b,c}/*` is two patterns, since the parts of a path are matched one by one. */
export function* spelledOut(pattern: string): Generator<string> {
  const [whole, choices] = CHOICE_OF_PATHS.exec(pattern) ?? [];
  if (!whole || !choices) yield pattern;
  else for (const choice of choices.split(",")) yield* spelledOut(pattern.replace(whole, () => choice));
}

export function hasMoreSpellings(pattern: string, most: number): boolean {
  let count = 0;
  for (const _ of spelledOut(pattern)) if (++count > most) return true;
  return false;
}
