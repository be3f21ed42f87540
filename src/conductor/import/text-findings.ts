// What shows in the text of a definition's scripts and `${...}`.
import { isObject, type Json } from "../../expressions/json.ts";
import { isJavaScript } from "../scripts.ts";
import { differs, type Finding, unsupported } from "./finding.ts";

const STRINGS_AND_COMMENTS = /"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/g;
const JAVA_CLASS = /(?<![\w$.])(?:Java\.\w+|Packages\.\w+|javax?(?:\.[a-z]+)+\.[A-Z]\w*|importClass|importPackage)/g;
/** Methods of Java's strings, maps and lists that neither JavaScript nor Baton's stand-ins have. */
const JAVA_METHOD =
  /\.\s*(equals|equalsIgnoreCase|compareTo|keySet|entrySet|getOrDefault|containsValue|containsAll|putAll|putIfAbsent|addAll|remove|removeAll|subList|toArray|stream|iterator)\s*\(/g;
const SEES_DATA = /\b(Object\.keys|JSON\.stringify)\s*\(\s*\$/g;
const EXPRESSION = /(?<!\$)\$\{([^{}]*)\}/g;
const MENDED_PATH = /\.(?:append|max|last)\(|\.first\(\)[.[]|\.\.\*[.[]| empty /;

export function* scriptFindings(evaluatorType: Json | undefined, script: Json | undefined): Generator<Finding> {
  if (evaluatorType === "python") yield unsupported("python", "Baton has no python evaluator");
  if (!isJavaScript(evaluatorType ?? "javascript") || typeof script !== "string") return;
  const code = script.replace(STRINGS_AND_COMMENTS, " ");
  const isOwn = (name = ""): boolean => new RegExp(`\\b${name}\\s*([:=]|\\([^()]*\\)\\s*\\{)`).test(code);
  const methods = [...code.matchAll(JAVA_METHOD)].filter(([, name]) => !isOwn(name)).map(([, name]) => `${name}()`);
  const used = new Set([...(code.match(JAVA_CLASS) ?? []), ...methods]);
  if (used.size > 0) yield unsupported("java", `The script uses Java's ${[...used].join(", ")}, which Baton lacks`);
  for (const [, call] of code.matchAll(SEES_DATA))
    yield differs(`${call} sees a map of the input as data, where Conductor sees a Java object`);
}

/** `refs` are the names that a bare `${name}` may mean beside a variable of the server. */
export function* expressionFindings(value: Json | undefined, refs: ReadonlySet<string>): Generator<Finding> {
  if (Array.isArray(value) || isObject(value))
    for (const item of Object.values(value)) yield* expressionFindings(item, refs);
  if (typeof value !== "string") return;
  for (const [written, path = ""] of value.matchAll(EXPRESSION)) {
    const [, root, name] = /^workflow\.(env|secrets)\.([^.]+)/.exec(path) ?? [];
    if (root === "env") yield differs(`Baton's server needs the variable CONDUCTOR_ENV_${name}`);
    else if (root) yield differs(`Baton needs the secret ${name}, and a server without --anonymous-conductor`);
    else if (/^[A-Z][A-Z\d_]+$/.test(path) && path !== "CPEWF_TASK_ID" && !refs.has(path))
      yield unsupported(
        "environment",
        `${written} does not read the server's environment: use \${workflow.env.${path}}`,
      );
    else if (MENDED_PATH.test(path))
      yield differs(`${written} gives what it names, where Conductor's JsonPath can err`);
  }
}
