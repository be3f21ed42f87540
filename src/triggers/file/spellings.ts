const CHOICE_OF_PATHS = /\{(?=[^{}]*,)(?=[^{}]*\/)([^{}]*)\}/;

export const MAX_SPELLINGS = 1000;

/** `{a/b,c}/*` is two patterns, since the parts of a path are matched one by one. Gives nothing for too many. */
export function spelledOut(pattern: string): string[] | undefined {
  const [paths, open] = [[] as string[], [pattern]];
  for (let path = open.pop(); path !== undefined; path = open.pop()) {
    const [whole, choices] = CHOICE_OF_PATHS.exec(path) ?? [];
    if (!whole || !choices) paths.push(path);
    else for (const choice of choices.split(",").reverse()) open.push(path.replace(whole, () => choice));
    if (paths.length + open.length > MAX_SPELLINGS) return undefined;
  }
  return paths;
}
