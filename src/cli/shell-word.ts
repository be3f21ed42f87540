/** The text as one word of a POSIX shell. */
export function shellWord(text: string): string {
  return /^[\w./,+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** A path to show in a command that can be pasted, where it must not be taken for an option. */
export function pathWord(path: string): string {
  return shellWord(path.startsWith("-") ? `./${path}` : path);
}
