// jq defines half of its builtins in its own language, and parses that text again for each query. That takes most of a
// short query's time. So the text in jq's memory is replaced each time by the definitions that the query can reach.

/** How the text begins in the pinned build. A NUL ends it. */
const BEGINNING = "def halt_error:";
const DEFINITION = /^(?=def )/m;
const WORD = /[a-z_]\w*|\.\.|=/gi;
/** The builtins that jq's parser calls for these signs. */
const CALLED_FOR = new Map([
  ["..", ["recurse"]],
  ["=", ["_assign", "_modify"]],
]);

/** Every name that the text may call, and many that it does not. */
function namesIn(text: string): Set<string> {
  const names = new Set<string>();
  for (const [word] of text.matchAll(WORD)) for (const name of CALLED_FOR.get(word) ?? [word]) names.add(name);
  return names;
}

/** The builtins in the memory of one instance of jq. */
export class Builtins {
  private readonly start: number;
  private readonly end: number;
  /** Each calls only itself and those before it. */
  private readonly definitions: { name: string; text: string; calls: Set<string> }[];

  constructor(private readonly memory: { buffer: ArrayBuffer }) {
    const bytes = Buffer.from(memory.buffer);
    this.start = bytes.indexOf(BEGINNING);
    if (this.start < 0) throw new Error(`jq's builtins must begin with "${BEGINNING}"`);
    this.end = bytes.indexOf(0, this.start);
    this.definitions = bytes
      .toString("latin1", this.start, this.end)
      .split(DEFINITION)
      .map((text) => ({ name: text.split(/\W/)[1] ?? "", text, calls: namesIn(text) }));
  }

  /** Holds until the next call. */
  narrowTo(query: string): void {
    const wanted = namesIn(query);
    const listsAll = wanted.has("builtins");
    let kept = "";
    for (const { name, text, calls } of this.definitions.toReversed()) {
      if (!listsAll && !wanted.has(name)) continue;
      for (const called of calls) wanted.add(called);
      kept = text + kept;
    }
    // The text's length is fixed, so the rest becomes a comment.
    Buffer.from(this.memory.buffer, this.start, this.end - this.start)
      .fill("#")
      .write(kept, "latin1");
  }
}
