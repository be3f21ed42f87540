import { LRUCache } from "lru-cache";
import { isObject, type Json, SUMMARIES } from "./json.ts";
import { type Form, formsOf, LEAST_TELLING, LONG } from "./secret-forms.ts";

export const MASKED = "***";
/** Among a run's masks, it stands for more secrets than can be listed, and hides every text. */
export const EVERYTHING = "";

/** Scripts without case, such as Chinese, put no space around a word. */
const IN_WORD = /[\p{Lu}\p{Ll}\p{M}\p{N}]/u;
/** What ends with a letter or digit, and still is no part of the next word: `\n`, `%3D` or a colour's code. */
const ESCAPE = /(?:\\[nrt]|\\u[\da-f]{4}|%[\da-f]{2}|\[[\d;]*m)$/i;
const ESCAPE_LENGTH = 16;
const KEY_LENGTH = 3;
const MAX_HELD = 64 * 1024;
/** The mask of a larger value would take too long to make. */
const MAX_VALUE = { parts: 1000, length: 64 * 1024, apart: 16 };
const QUOTE = /["'`‘“]/;
const DELIMITER = /[\s"'`]/;

type Span = [start: number, end: number];
/** Whether a word ends at this offset, whatever is on either side. */
type IsBreak = (at: number) => boolean;

const NO_BREAK: IsBreak = () => false;

/** Hides secrets in text and in JSON. */
export class Mask {
  /** The length of the longest text that it looks for. */
  readonly reach: number = 0;
  private readonly hidesAll: boolean;
  private readonly forms: Form[];
  /** The forms by how they begin, so that a search costs the same for any number of them. */
  private readonly index = new Map<number, Form[]>();
  /** For a first character, a bit for each length of key that begins with it. */
  private readonly keyLengths = new Uint8Array(256);

  private readonly clean = new WeakMap<object, boolean>();

  constructor(secrets: readonly string[]) {
    this.hidesAll = secrets.includes(EVERYTHING);
    const forms = new Map(secrets.flatMap(formsOf).map((form) => [`${form.is} ${form.text} ${form.of}`, form]));
    this.forms = [...forms.values()];
    for (const form of this.forms) {
      const [first, length] = [form.text.charCodeAt(0) & 0xff, Math.min(form.text.length, KEY_LENGTH)];
      const key = keyAt(form.text, 0, length);
      if (!this.index.get(key)?.push(form)) this.index.set(key, [form]);
      this.keyLengths[first] = (this.keyLengths[first] ?? 0) | (1 << length);
      this.reach = Math.max(this.reach, form.text.length);
    }
  }

  text(text: string): string {
    return render(text, this.spansIn(text), 0, text.length);
  }

  /** Gives the very same value if it has nothing to hide. */
  json<T>(value: T): T {
    return (value === undefined ? value : this.walk(value as Json)) as T;
  }

  /**
   * For the pieces of one text, across which a secret may lie. With `areLines`, a secret may also go on in the next line.
   * More may follow, so what looks like a secret's beginning at the very end is hidden too.
   */
  pieces(pieces: string[], areLines: boolean): string[] {
    // Line breaks are at the odd places, and are left out of the search.
    const split = pieces.map((piece) => (areLines ? piece.split(/([\r\n]+)/) : [piece]));
    const lines = split.flatMap((parts) => parts.filter((_part, index) => index % 2 === 0));
    const breaks = new Set<number>();
    let length = 0;
    for (const line of areLines ? lines : []) {
      length += line.length;
      breaks.add(length);
    }
    const isBreak: IsBreak = (at) => breaks.has(at);
    const text = lines.join("");
    const unfinished = this.startOfUnfinished(text, 0, isBreak);
    const isTelling = text.length - unfinished >= LEAST_TELLING;
    const spans = this.spansIn(text, isTelling ? [[unfinished, text.length]] : [], isBreak);
    let [end, passed] = [0, 0];
    const show = (line: string): string => {
      const start = end;
      end += line.length;
      while ((spans[passed]?.[1] ?? Number.POSITIVE_INFINITY) <= start) passed++;
      const shown = line && render(text, spans, start, end, passed);
      // One mask does for chunks that are read as one text, if a reader who came early has seen it too.
      const goesOn = !areLines && start - (spans[passed]?.[0] ?? start) >= LEAST_TELLING && !this.hidesAll;
      return goesOn ? shown.slice(MASKED.length) : shown;
    };
    return split.map((parts) => parts.map((part, index) => (index % 2 === 0 ? show(part) : part)).join(""));
  }

  /** For text that comes in pieces. What may be the start of a secret is held back until more comes, or nothing. */
  stream(): (piece: string | undefined) => string {
    if (this.reach === 0 && !this.hidesAll) return (piece) => piece ?? "";
    /** What has been given out is kept too, as far as it tells where a word begins. */
    let [kept, from] = ["", 0];
    return (piece) => {
      const text = kept + (piece ?? "");
      const spans = this.spansIn(text, [], NO_BREAK, from);
      let cut = piece === undefined ? text.length : this.startOfUnfinished(text, from, NO_BREAK);
      const across = spans.find(([start, end]) => start < cut && end > cut);
      // Secrets that overlap may go on without end.
      if (across) cut = across[cut - across[0] < MAX_HELD ? 0 : 1];
      const shown = render(text, spans, from, cut);
      from = Math.min(cut, ESCAPE_LENGTH);
      kept = text.slice(cut - from);
      return shown;
    };
  }

  private walk(value: Json): Json {
    if (typeof value === "string") return this.text(value);
    if (this.isPlainlyClean(value)) return value;
    if (Array.isArray(value)) {
      const items = value.map((item) => this.json(item));
      return items.every((item, at) => item === value[at]) ? value : items;
    }
    if (isObject(value)) {
      let isSame = true;
      const entries = Object.keys(value).map((key) => {
        const entry = [this.key(key), this.json(value[key])];
        isSame &&= entry[0] === key && entry[1] === value[key];
        return entry;
      });
      return isSame ? value : Object.fromEntries(entries);
    }
    // A secret of digits may have been read as a number.
    const digits = value === null || typeof value === "boolean" ? "" : String(value);
    return this.key(digits) === digits && !(this.hidesAll && digits) ? value : MASKED;
  }

  /** A large value need not be walked if its printed text has no form anywhere. */
  private isPlainlyClean(value: Json): boolean {
    const summary = SUMMARIES.get(value as object);
    if (!summary || this.hidesAll) return false;
    // Half a character is printed in another way than the whole.
    const mayHave = ({ text }: Form): boolean =>
      /\p{Surrogate}/u.test(text) || summary.text.includes(JSON.stringify(text).slice(1, -1));
    const isClean = this.clean.get(summary) ?? !this.forms.some(mayHave);
    this.clean.set(summary, isClean);
    return isClean;
  }

  /** A key such as `password` is not hidden for being how a password begins. */
  private key(key: string): string {
    const { wholes } = this.find(key, 0, NO_BREAK);
    return wholes.length === 0 ? key : render(key, merged(wholes), 0, key.length);
  }

  /** In order, with those that overlap made one. */
  private spansIn(text: string, known: Span[] = [], isBreak = NO_BREAK, from = 0): Span[] {
    if (this.hidesAll) return text.length > from ? [[from, text.length]] : [];
    const found = this.find(text, from, isBreak);
    if (known.length + found.wholes.length + found.fragments.length === 0) return known;
    const wholes = merged([...known, ...found.wholes]);
    const widened: Span[] = [];
    let [next, reached] = [0, 0];
    for (const [at, form] of found.fragments) {
      if (at + form.text.length <= reached) continue;
      const floor = Math.max(from, Math.min(reached, at));
      const agreed = agreement(text, at, form, floor);
      while ((wholes[next]?.[1] ?? Number.POSITIVE_INFINITY) <= at) next++;
      const [start, end] = wholes[next] ?? [at, at];
      if (start <= agreed[0] && agreed[1] <= end) continue;
      const span = widen(text, agreed, form, floor, isBreak);
      widened.push(span);
      reached = span[1];
    }
    return widened.length === 0 ? wholes : merged([...wholes, ...widened]);
  }

  private find(text: string, from: number, isBreak: IsBreak): { wholes: Span[]; fragments: [number, Form][] } {
    const [wholes, fragments]: [Span[], [number, Form][]] = [[], []];
    for (let at = from; at < text.length; at++) {
      const lengths = this.keyLengths[text.charCodeAt(at) & 0xff] ?? 0;
      for (let length = 1; lengths >> length > 0; length++) {
        const alike = lengths & (1 << length) ? this.index.get(keyAt(text, at, length)) : undefined;
        if (!alike) continue;
        for (const form of alike) {
          if (!text.startsWith(form.text, at) || !counts(form, text, at, isBreak)) continue;
          if (form.of === undefined) wholes.push([at, at + form.text.length]);
          else fragments.push([at, form]);
        }
      }
    }
    return { wholes, fragments };
  }

  private startOfUnfinished(text: string, from: number, isBreak: IsBreak): number {
    for (let at = Math.max(from, text.length - this.reach); at < text.length; at++) {
      const rest = text.slice(at);
      const mayGoOn = ({ text: form, is, of }: Form): boolean =>
        of === undefined &&
        form.startsWith(rest) &&
        // Whether a short one counts depends on the character after it.
        (is === "word" ? isEdge(text, at, isBreak) && !isBreak(at + form.length) : form.length > rest.length);
      const alike = at + KEY_LENGTH > text.length ? this.forms : this.index.get(keyAt(text, at, KEY_LENGTH));
      if (alike?.some(mayGoOn)) return at;
    }
    return text.length;
  }
}

function keyAt(text: string, at: number, length: number): number {
  let key = 1;
  for (let end = at; end < at + length; end++) key = (key << 8) | (text.charCodeAt(end) & 0xff);
  return key;
}

function isEdge(text: string, at: number, isBreak: IsBreak): boolean {
  if (!IN_WORD.test(text.charAt(at - 1)) || !IN_WORD.test(text.charAt(at)) || isBreak(at)) return true;
  return ESCAPE.test(text.slice(Math.max(0, at - ESCAPE_LENGTH), at));
}

function counts({ text: { length }, is }: Form, text: string, at: number, isBreak: IsBreak): boolean {
  if (is !== "word" && is !== "cut") return true;
  const end = at + length;
  if (!isEdge(text, at, isBreak) || !isEdge(text, end, isBreak)) return false;
  if (is === "word" || text.startsWith("...", end) || text[end] === "…") return true;
  return QUOTE.test(text.charAt(at - 1)) && (end === text.length || /["'`’”]/.test(text.charAt(end)));
}

/** As far as a long fragment agrees with its secret. */
function agreement(text: string, at: number, { text: found, is, of = "" }: Form, floor: number): Span {
  let [start, end] = [at, at + found.length];
  if (is === "start") while (end < text.length && text[end] === of[end - at]) end++;
  if (is === "end") while (start > floor && text[start - 1] === of[of.length - (end - start) - 1]) start--;
  return [start, end];
}

/**
 * A long fragment is hidden on to the next space or quote. If the mask ended where it differs from its secret, whoever
 * can start a run could guess the secret one character at a time.
 */
function widen(text: string, [start, end]: Span, { is }: Form, floor: number, isBreak: IsBreak): Span {
  if (is === "start") while (end < text.length && !DELIMITER.test(text.charAt(end)) && !isBreak(end)) end++;
  if (is === "end") while (start > floor && !DELIMITER.test(text.charAt(start - 1)) && !isBreak(start)) start--;
  return [start, end];
}

function merged(found: Span[]): Span[] {
  const spans: Span[] = [];
  for (const span of found.sort((a, b) => a[0] - b[0])) {
    const last = spans.at(-1);
    if (last && span[0] < last[1]) last[1] = Math.max(last[1], span[1]);
    else spans.push(span);
  }
  return spans;
}

/** A part of the text. The spans before `first` end before it. */
function render(text: string, spans: Span[], from: number, to: number, first = 0): string {
  let [shown, at] = ["", from];
  for (let index = first, span = spans[index]; span && span[0] < to; span = spans[++index]) {
    shown += text.slice(at, span[0]) + MASKED;
    at = span[1];
  }
  return shown + text.slice(at, to);
}

/** The texts that hide every string and number in a value, however short, and any key that looks like a token. */
export function masksOfValue(root: Json): string[] {
  const [values, leaves] = [[root], new Set<string>()];
  let length = 0;
  for (const value of values) {
    const keys = isObject(value) ? Object.keys(value) : Array.isArray(value) ? value : undefined;
    if (values.length + (keys?.length ?? 0) > MAX_VALUE.parts) return [EVERYTHING];
    if (Array.isArray(value)) values.push(...value);
    else if (isObject(value)) values.push(...Object.values(value), ...Object.keys(value).filter(isLikeToken));
    else if (value !== null && typeof value !== "boolean") {
      length += String(value).length;
      leaves.add(String(value).trim());
    }
  }
  if (length > MAX_VALUE.length) return [EVERYTHING];
  const texts = [...leaves].filter((text) => text !== "" && text !== MASKED);
  // A run has room for few masks, and one that is JSON hides each of its strings.
  return texts.length > MAX_VALUE.apart ? [JSON.stringify(texts)] : texts;
}

function isLikeToken(key: string): boolean {
  return key.length >= LONG && /\d/.test(key);
}

export const NO_MASK = new Mask([]);

const ofList = new WeakMap<readonly string[], Mask>();
/** The runs of one flow have equal lists. */
const ofContent = new LRUCache<string, Mask>({
  max: 1000,
  maxSize: 1024 * 1024,
  sizeCalculation: (_mask, content) => content.length,
});

/** For a run's masks. Without any, it is `NO_MASK`. */
export function maskOf(masks: readonly string[] | undefined): Mask {
  if (!masks?.length) return NO_MASK;
  let mask = ofList.get(masks);
  if (mask) return mask;
  const content = JSON.stringify(masks);
  mask = ofContent.get(content) ?? new Mask(masks);
  ofContent.set(content, mask);
  ofList.set(masks, mask);
  return mask;
}

/** For text that everyone sees, such as a key. A short secret may well be in it by chance. */
export function holdsLongSecret(text: string, secrets: readonly string[] = []): boolean {
  return maskOf(secrets.filter(({ length }) => length >= LONG)).text(text) !== text;
}
