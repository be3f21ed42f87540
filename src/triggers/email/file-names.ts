/** Most file systems take 255 bytes, and an ending and a number must fit too. */
const MAX_STEM_BYTES = 200;
const ENDINGS = new Map([
  ["message/rfc822", ".eml"],
  ["text/plain", ".txt"],
  ["text/calendar", ".ics"],
]);

/** Gives each of a mail's attachments a name of its own, which is no path, hidden file or command-line option. */
export function fileNamer(): (given: string | null, type: string) => string {
  const taken = new Set<string>();
  return (given, type) => {
    const plain = String(given?.split(/[/\\]/).at(-1) ?? "")
      .normalize()
      .replace(/[\p{Cc}\p{Cs}\p{Bidi_Control}\u2028\u2029]/gu, "_")
      .trim()
      .replace(/^[.-]/, "_");
    const name = plain || `attachment${ENDINGS.get(type) ?? /\/(\w{1,5})$/.exec(type)?.[0].replace("/", ".") ?? ""}`;
    const [ending = ""] = /(\.tar)?\.\w{1,20}$/.exec(name) ?? [];
    const stem = cut(name.slice(0, name.length - ending.length));
    let own = stem + ending;
    // Some hosts ignore letter case.
    for (let n = 2; taken.has(own.toLowerCase()); n++) own = `${stem}-${n}${ending}`;
    taken.add(own.toLowerCase());
    return own;
  };
}

function cut(text: string): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(MAX_STEM_BYTES)).read);
}
