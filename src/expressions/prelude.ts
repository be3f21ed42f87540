import { randomUUID } from "node:crypto";

/** Runs inside the sandbox before any script. Only JSON text passes between its functions and the host. */
export const PRELUDE = String.raw`(() => {
  const { parse, stringify } = JSON;
  const globalEval = eval;
  let code;
  let undefinedAsNull;
  let state = 0;

  // A Weyl sequence through MurmurHash3's finalizer.
  const next = () => {
    let bits = (state = (state + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return (bits ^ (bits >>> 16)) >>> 0;
  };
  Math.random = () => (next() * 2 ** 21 + (next() >>> 11)) / 2 ** 53;

  // A BigInt crosses the native printer as a string with a prefix that no data can guess.
  const MARK = "${randomUUID()}";
  const MARKED = new RegExp('"' + MARK + '(-?\\d+)"', "g");
  let hasMarked = false;
  const mark = (value) => {
    if (typeof value !== "bigint") return value;
    hasMarked = true;
    return MARK + value;
  };
  const print = (value, replacer, space) => {
    function replace(key, item) {
      return mark(replacer.call(this, key, typeof this[key] === "bigint" ? this[key] : item));
    }
    const text = stringify(value, typeof replacer === "function" ? replace : replacer, space);
    return hasMarked ? text?.replace(MARKED, "$1") : text;
  };
  Object.defineProperty(BigInt.prototype, "toJSON", {
    value() { return mark(this.valueOf()); },
    writable: true,
    configurable: true,
  });
  JSON.stringify = print;

  const NOT_JSON = [Promise, Map, Set, RegExp, Error];
  const refuseLoss = (key, value) => {
    const type = typeof value;
    let what;
    if (type === "function" || type === "symbol") what = "a " + type;
    else if (type === "number" && !Number.isFinite(value)) what = String(value);
    else if (type === "object" && value !== null && value.constructor !== Object && !Array.isArray(value)) {
      const kind = NOT_JSON.find((candidate) => value instanceof candidate);
      if (kind) what = (kind === Error ? "an " : "a ") + kind.name;
    }
    if (value === undefined && undefinedAsNull) return null;
    if (what) throw "The result is not JSON: " + (key === "" ? "it" : stringify(key)) + " is " + what;
    return value;
  };

  return {
    prepare(text) {
      const job = parse(text);
      ({ code, undefinedAsNull } = job);
      for (const digit of job.seed) state = next() ^ digit.charCodeAt(0);
      for (const [path, digits] of job.integers) {
        const key = path.pop();
        path.reduce((parent, step) => parent[step], job.globals)[key] = BigInt(digits);
      }
      Object.defineProperties(globalThis, Object.getOwnPropertyDescriptors(job.globals));
    },
    run: () => globalEval(code),
    encode(value) {
      try {
        return print(value, refuseLoss) ?? "";
      } catch (error) {
        throw error?.message === "circular reference" ? "The result is not JSON: it contains itself" : error;
      }
    },
    describe(error) {
      try {
        if (!(error instanceof Error)) return stringify(typeof error === "object" ? print(error) : String(error));
        const line = Number(/<input>:(\d+)/.exec(error.stack)?.[1]);
        return stringify(String(error) + (line > 1 ? " (line " + line + ")" : ""));
      } catch {
        return '"The script threw a value that cannot be shown"';
      }
    },
  };
})()`;
