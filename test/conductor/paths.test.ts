import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { javaText } from "../../src/conductor/paths/java-text.ts";
import { compileParameters, compileValue } from "../../src/conductor/paths/parameters.ts";
import { parsePath } from "../../src/conductor/paths/parse.ts";
import { member, parseJson, stringifyJson } from "../../src/expressions/json.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";

const SHOP = parseJson(`{
  "name": "a/é", "count": 4, "none": null, "sizes": [7, 2, 6], "debts": [-3, -1], "one": [9], "x.y": "dot", "key": "count",
  "id": 9007199254740993, "ids": [9007199254740992, 9007199254740993], "whole": 1.0, "raw": "\${shop.output.count} $\${x}",
  "owner": { "first": "Kim", "age": 30 },
  "items": [
    { "sku": "pen", "cost": 2, "tags": ["red"], "sale": null },
    { "sku": "ink", "cost": 4.5, "tags": [], "code": "2" },
    { "sku": "Pad", "cost": 9, "tags": ["red", "big"] }
  ]
}`);

function rootsOf(document, limits = {}) {
  return {
    taskId: undefined,
    get: (root, key) => (key === undefined ? member(document, root) : member(member(document, root), key)),
    names: () => Object.keys(document),
    limits: { ...DEFAULT_LIMITS, ...limits },
  };
}

const roots = rootsOf({ shop: { output: SHOP } });
const resolve = (value) => compileValue(value)(roots);
const read = (path) => stringifyJson(resolve(`\${shop.output.${path}}`));

describe("a path", () => {
  test.each([
    ["follows dots", "owner.first", '"Kim"'],
    ["takes any name in brackets", "['x.y']", '"dot"'],
    ["keeps a 64-bit integer exact", "id", "9007199254740993"],
    ["gives null for a missing name", "nobody.home", "null"],
    ["does not see inherited names", "owner.constructor", "null"],
    ["does not see a list's JavaScript properties", "sizes.length", "null"],
    ["gives null when malformed", "sizes[1", "null"],
    ["overlooks one stray last character", "sizes[1]]", "2"],
    ["counts a negative index from the end", "sizes[-1]", "6"],
    ["gives null past the end", "sizes[3]", "null"],
    ["lists several indexes", "sizes[2, 0, 8]", "[6,7]"],
    ["slices from an index", "sizes[-2:]", "[2,6]"],
    ["slices up to an index", "sizes[:-1]", "[7,2]"],
    ["finds nothing from a positive bound to a negative one", "sizes[1:-1]", "[]"],
    ["makes an object of several last names", "owner['age','first','no']", '{"age":30,"first":"Kim"}'],
    ["branches at several earlier names", "['sizes','debts'][0]", "[7,-3]"],
    ["lists an object's values", "owner.*", '["Kim",30]'],
    ["skips items that lack a name", "items[*].code", '["2"]'],
    ["gives a list even where its start is missing", "nobody[*]", "[]"],
    ["scans every depth", "items..cost", "[2,4.5,9]"],
    ["scans with a filter", ".[?(@.age > 20)].first", '["Kim"]'],
    ["gives null for a filter on a scalar", "count[?(@ > 1)]", "null"],
  ])("%s", (_, path, expected) => expect(read(path)).toBe(expected));

  test("may start with $, a wildcard or a scan", () => {
    expect(resolve(["${$.shop.output.count}", "${*.output.count}", "${$..age}"])).toEqual([4, [4], [30]]);
  });

  test("asks only for the member of the root that it needs", () => {
    const asked = [];
    const watching = { ...roots, names: () => expect.unreachable(), get: (...args) => void asked.push(args) };
    compileValue(["${a.output.x[0]}", "${b.input.list[*].y}", "${c}"])(watching);
    expect(asked).toEqual([["a", "output", "x"], ["b", "input"], ["c"]]);
  });
});

describe("a filter", () => {
  test.each([
    ["@.code", "ink"],
    ["@.sale", "pen"],
    ["!@.code", "pen Pad"],
    ["@.code == null", "pen Pad"],
    ["@.cost>2&&@.cost<=4.5", "ink"],
    ["@.cost < 3 || @.cost >= 9 && @.code", "pen"],
    ["!(@.sku == 'pen' || @.sku == \"ink\")", "Pad"],
    ["@.sku != 'pen'", "ink Pad"],
    ["@.sku > 'ink'", "pen"],
    ["@.cost == '2.0'", "pen"],
    ["@.code == 2", "ink"],
    ["@.code === 2", ""],
    ["@.code !== '2'", "pen Pad"],
    ["@.cost > '1'", ""],
    ["@.cost > $.shop.output.count", "ink Pad"],
    ["@.tags == ['red']", "pen"],
    ["@.sku in ['pen', 'Pad']", "pen Pad"],
    ["@.cost NIN $.shop.output.sizes", "ink Pad"],
    ["@.sku nin 'pen'", ""],
    ["@.tags subsetof ['red']", "pen ink"],
    ["@.tags anyof ['big', 'new']", "Pad"],
    ["@.tags noneof ['big']", "pen ink"],
    ["@.tags contains 'red'", "pen Pad"],
    ["@.sku contains 'n'", "pen ink"],
    ["@.tags size 2", "Pad"],
    ["@.tags empty true", "ink"],
    ["@.tags.length() == 1", "pen"],
    ["@.sku =~ /p../i", "pen Pad"],
    ["@.sku =~ /p|in/", ""],
    ["@.sku =~ /(?i)PEN/", "pen"],
    ["@.sku =~ /\\p{Upper}[\\p{Lower}]{2}/", "Pad"],
    ["@.cost =~ /\\Q4.5\\E/", "ink"],
    ["@.tags =~ /b.*/", "Pad"],
  ])("%s keeps: %s", (filter, skus) => expect(resolve(`\${shop.output.items[?(${filter})].sku}`).join(" ")).toBe(skus));

  test("tells neighbouring 64-bit integers apart", () => {
    expect(read("ids[?(@ == 9007199254740993)]")).toBe("[9007199254740993]");
  });
});

describe("a function", () => {
  test.each([
    ["sizes.length()", "3"],
    ["owner.size()", "2"],
    ["name.length()", "null"],
    ["items[*].tags.length()", "[1,0,2]"],
    ["sizes.min()", "2.0"],
    ["debts.max()", "-1.0"],
    ["sizes.sum(1, $.shop.output.debts)", "12.0"],
    ["sizes.avg()", "5.0"],
    ["debts.stddev()", "1.0"],
    ["items[1].tags.sum()", "null"],
    ["owner.keys()", '["first","age"]'],
    ['items[2].tags.concat("-", $.shop.output.count)', '"redbig-4"'],
    ["items[*].tags.first()", '["red","red"]'],
    ["one.last()", "9"],
    ["items.index(1).sku", '"ink"'],
    ["name.replace('a', 'b')", "null"],
  ])("%s is %s", (path, expected) => expect(read(path)).toBe(expected));

  test("takes all the matches of a leading scan together", () => {
    expect(resolve(["${$..cost.sum()}", "${$..items.length()}"])).toEqual([15.5, 3]);
  });

  test("append leaves the data as it was", () => {
    expect([read("one.append(1)"), read("one")]).toEqual(["[9,1]", "[9]"]);
  });
});

describe("text", () => {
  test.each([
    ["makes a string of a value beside anything else", " ${shop.output.count}", " 4"],
    [
      "prints null, objects and lists as Java does",
      "${a.b} ${shop.output.items[1]}",
      "null {sku=ink, cost=4.5, tags=[], code=2}",
    ],
    ["prints a list of matches as JSON", "=${*.output.name}", '=["a\\/é"]'],
    ["resolves inner expressions first", "${shop.output.${shop.output.key}}", 4],
    ["reads $${ as a literal ${", "$${x} ${shop.output.count}", "${x} 4"],
    ["never rescans data", "<${shop.output.raw}>", "<${shop.output.count} $${x}>"],
    [
      "is left alone from an unclosed ${ on",
      "${shop.output.count} ${ ${shop.output.count}",
      "4 ${ ${shop.output.count}",
    ],
    ["has nothing for ${}", "${ }", ""],
    ["never reads the environment", "${PATH}", null],
    ["keeps secrets unresolved", "Bearer ${workflow.secrets.TOKEN}", "Bearer ${workflow.secrets.TOKEN}"],
    [
      "cannot be made into a secret by data",
      "${workflow.secrets.${shop.output.key}}",
      "${workflow.secrets.${shop.output.key}}",
    ],
    ["keeps the task id's name where there is no task", "${CPEWF_TASK_ID}", "${CPEWF_TASK_ID}"],
  ])("%s", (_, text, expected) => expect(resolve(text)).toEqual(expected));

  test("has the task's id", () => {
    expect(compileValue("id ${CPEWF_TASK_ID}")({ ...roots, taskId: "t1" })).toBe("id t1");
  });

  test("reads workflow.env from the roots, as JSON when a path follows", () => {
    const withEnv = rootsOf({ workflow: { env: { DB: '{"port":5}', BAD: "{" } } });
    const values = ["${workflow.env.DB}", "${workflow.env.DB.port}", "${workflow.env.BAD.x}", "${workflow.env.NO}"];
    expect(compileValue(values)(withEnv)).toEqual(['{"port":5}', 5, null, null]);
  });

  test.each([
    ["1.0", "1.0"],
    ["0.001", "0.001"],
    ["0.00012", "1.2E-4"],
    ["9999999.5", "9999999.5"],
    ["12345678.5", "1.23456785E7"],
    ["1e2", "100.0"],
    ["1e+21", "1.0E21"],
    ["-0.0", "-0.0"],
    ["10000000000", "10000000000"],
    ["123456789012345678901", "123456789012345678901"],
  ])("Java prints %s as %s", (json, expected) => expect(javaText(parseJson(json))).toBe(expected));
});

describe("parameters", () => {
  test("resolve at any depth, but not in keys, and afresh each time", () => {
    const resolveParameters = compileParameters({ "${k}": [{ v: "${a.n}" }], gone: "${b.n}" });
    const results = [1, 2].map((n) => resolveParameters(rootsOf({ a: { n } })));
    expect(results).toEqual([1, 2].map((v) => ({ "${k}": [{ v }], gone: null })));
  });

  test("share what is constant", () => {
    const parameters = { fixed: { list: [1, "$5"] }, count: "${shop.output.count}" };
    expect(compileParameters(parameters)(roots).fixed).toBe(parameters.fixed);
  });

  test("keep __proto__ as a key", () => {
    const result = compileParameters(parseJson('{"__proto__": "${shop.output.owner}"}'))(roots);
    expect(stringifyJson(result)).toBe('{"__proto__":{"first":"Kim","age":30}}');
  });
});

describe("bounds", () => {
  test("text past the payload limit is refused, counted in bytes", () => {
    const small = rootsOf({ a: { s: "ééééé" } }, { payloadBytes: 20 });
    expect(compileValue("${a.s}${a.s}")(small)).toHaveLength(10);
    expect(() => compileValue("${a.s}${a.s}!")(small)).toThrow(
      new RangeError("The text built from ${...} is over the limit payload-bytes=20"),
    );
  });

  const OVER_WORK = "The work of ${...} is over the limit payload-bytes=";

  test("a regular expression that backtracks without end names the limit", () => {
    const data = rootsOf({ a: { list: [`${"a".repeat(80)}!`] } }, { scriptMs: 200 });
    expect(() => compileValue("${a.list[?(@ =~ /(a+)+/)]}")(data)).toThrow("over the limit script-ms=200");
  });

  test.each([
    [`\${a[?(@ =~ /${"x".repeat(9999)}/)]}`, "at most 10000 characters"],
    [`\${a${".a".repeat(3e5)}}`, "at most 500000 words and signs"],
    [`\${a[?(${"(".repeat(70)}@${")".repeat(70)})]}`, "at most 64 deep"],
    [`${"${a.".repeat(70)}b${"}".repeat(70)}`, "at most 64 deep"],
    ["${a[?(@ =~ /a++/)]}", "does not support ++"],
    ["${a[?(@ =~ /a(?i)b/)]}", "does not support (?i)"],
    ["${a[?(@ =~ /[a-z&&[^x]]/)]}", "does not support &&"],
    ["${a[?(@ =~ /\\p{InGreek}/)]}", "does not support \\p{InGreek}"],
  ])("path %# compiles, and fails when it is read", (text, cause) => {
    const resolveText = compileValue(text);
    expect(() => resolveText(roots)).toThrow(cause);
  });

  test("Java's escapes are not taken for letters, and a malformed pattern gives null", () => {
    const paths = ["${a[?(@ =~ /x\\hy/)]}", "${a[?(@ =~ /x\\Ry/)]}", "${a[?(@ =~ /(x/)]}"];
    expect(compileValue(paths)(rootsOf({ a: ["xhy", "x y", "x\r\ny"] }))).toEqual([["x y"], ["x\r\ny"], null]);
  });

  test.each(["[0,0]".repeat(50), "..*".repeat(20)])("matches that multiply name the limit", (steps) => {
    const data = rootsOf({ a: parseJson(`${"[".repeat(60)}${"]".repeat(60)}`) }, { payloadBytes: 100_000 });
    expect(() => compileValue(`\${a${steps}}`)(data)).toThrow(`${OVER_WORK}100000`);
  });

  test("a scan for many names is charged for each", () => {
    const data = rootsOf({ a: Array(1000).fill({ a: 1 }) }, { payloadBytes: 100_000 });
    const scan = (count) => compileValue(`\${$..[${"'a',".repeat(count)}'b']}`)(data);
    expect(scan(10)).toEqual([]);
    expect(() => scan(1000)).toThrow(OVER_WORK);
  });

  const items = Array.from({ length: 20_000 }, (_, id) => ({ id, ids: [id], key: { id } }));
  const ids = Array.from({ length: 2000 }, (_, index) => index * 10);
  test.each([
    "@.id in $.a.ids",
    "@.id in $.a.texts",
    "@.id in $.a.keys[*].id",
    "@.id in ${a.ids}",
    "@.key in $.a.keys",
    "!(@.id nin $.a.ids)",
    "$.a.ids contains @.id",
    "@.ids subsetof $.a.ids",
    "@.ids anyof $.a.ids",
    "$.a.ids anyof @.ids",
    "!($.a.ids noneof @.ids)",
    "@.id in $.a.ids || $.a.texts.sum() > 0",
  ])("%s takes steps by the sum of the lengths, not their product", (filter) => {
    const a = { items, ids, texts: ids.map(String), keys: ids.map((id) => ({ id })) };
    expect(compileValue(`\${a.items[?(${filter})].id}`)(rootsOf({ a }, { payloadBytes: 300_000 }))).toEqual(ids);
  });

  test("an item is in a list if it equals one of its items", () => {
    const values =
      parseJson(`[0, -0.0, 1, 1.0, "1", "1.0", "01", "1e0", 1.5, "1.5", 1e21, 1000000000000000000000, "1.0E21",
      9007199254740992, 9007199254740993, "9007199254740993", 9007199254740992.0, true, "true", null, "null", "", "a", "\\"a\\"",
      [], [1], [1.0], ["1"], [1, 2], ["1,2"], {}, {"a": 1, "b": 2}, {"b": 2.0, "a": 1}, {"a": "1", "b": 2}]`);
    const a = values.flatMap((left) => values.map((right) => ({ left, right, list: [right] })));
    const kept = (filter) => compileValue(`\${a[?(${filter})]}`)(rootsOf({ a }));
    expect(kept("@.left in @.list")).toEqual(kept("@.left == @.right"));
    expect(kept("@.left in @.list").length).toBeGreaterThan(values.length + 20);
  });

  test("contains finds a long text, and is charged for each near miss", () => {
    const find = (text, part) =>
      compileValue("${a[?(@.text contains @.part)].n}")(rootsOf({ a: { text, part, n: 1 } }));
    const [short, long] = ["a".repeat(300), "a".repeat(200_000)];
    expect([find(`${short}${short}b`, `${short}b`), find(`${short}c`, `${short}b`)]).toEqual([[1], []]);
    expect(() => find(long.repeat(10), `${long}b${long}`)).toThrow(OVER_WORK);
  });

  test("paths that need every root gather them once", () => {
    const names = vi.fn(roots.names);
    expect(compileValue(["${*.output.count}", "${$..age}"])({ ...roots, names })).toEqual([[4], [30]]);
    expect(names).toHaveBeenCalledOnce();
  });

  // Work that grew with the square of the length would outlast the test's timeout many times over.
  test.each([
    "${",
    "${a}",
    "{",
    "(",
    "!",
    "[",
    "@[?(",
    "'",
    "\\",
    "/",
    " ",
    "1",
    ".a",
    "1,",
    "@.a||",
    "$.sum(",
    "\\Q",
    "\\p{",
  ])(
    "a long run of %s gets an answer",
    (piece) => {
      const run = piece.repeat(Math.floor(100_000 / piece.length));
      const closed = `${run}x${"}".repeat(100_000)}`;
      const paths = [run, `a[${run}]`, `a[?(${run})]`, `a[?(@ in [${run}x])]`, `a[?(@ =~ /${run}/)]`, `a.sum(${run})`];
      for (const text of [run, closed, ...paths.map((path) => `\${${path}}`)]) {
        try {
          expect(resolve(text)).not.toBeUndefined();
        } catch (error) {
          expect(error.message).toMatch(/^A (path|regular expression) may/);
        }
      }
    },
    30_000,
  );

  test("any mix of tokens gives JSON, and null where the path is malformed", () => {
    const tokens =
      ".items .sizes .owner .tags .cost .. . * [*] [0] [-1:] [ ] [?( )] [?(@.cost>2)] ( ) @ $ ' \" , : ! && || == =~ /a+/ 1 .sum() .index( \\";
    const pieces = fc.array(
      fc.oneof(fc.constantFrom(...tokens.split(" "), " in "), fc.constantFrom(".items", "[*]", ".tags")),
      { maxLength: 8 },
    );
    const seen = { malformed: 0, found: 0 };
    const property = fc.property(pieces, (parts) => {
      const path = `shop.output${parts.join("")}`;
      const json = stringifyJson(resolve(`\${${path}}`));
      expect(stringifyJson(parseJson(json))).toBe(json);
      if (!parsePath(path)) {
        expect(json).toBe("null");
        seen.malformed++;
      } else if (json !== "null" && json !== "[]") seen.found++;
    });
    fc.assert(property, { seed: 1, numRuns: 5000 });
    expect(Math.min(seen.malformed, seen.found)).toBeGreaterThan(100);
  });
});
