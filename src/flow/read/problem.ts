/** A mistake in a flow's text. Lines and columns count from 1. */
export interface Problem {
  code: string;
  /** What is wrong, then the likely fix. */
  message: string;
  file: string;
  line: number;
  column: number;
}

/** How much of a long line is shown on each side of the caret. */
const REACH = 100;
const KEPT_AT_EACH_END = 500;
const URL_PASSWORD = /(:\/\/[^\s:/]{0,200}:)(\S{1,500})(?=@)/g;

/** The text that positions refer to. It has the same lines and columns as an editor shows. */
export function normalizeText(text: string): string {
  return text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
}

/** A message may quote a value of any length. What is wrong stands before that, and the fix after it. */
export function shorten(message: string): string {
  if (message.length <= 2 * KEPT_AT_EACH_END) return message;
  return `${message.slice(0, KEPT_AT_EACH_END)}...${message.slice(-KEPT_AT_EACH_END)}`;
}

export function formatProblems(problems: readonly Problem[], text: string): string {
  const [whole, lines] = [normalizeText(text), new Map<number, string>()];
  const endOf = (start: number): number => (whole.indexOf("\n", start) + 1 || whole.length + 1) - 1;
  let [at, start] = [1, 0];
  // Once for each line, since a generated file may be a single one.
  for (const line of new Set(problems.map(({ line }) => line).sort((a, b) => a - b))) {
    for (; at < line; at++) start = endOf(start) + 1;
    lines.set(line, hidePasswords(whole.slice(start, endOf(start))));
  }
  return problems.map((problem) => formatProblem(problem, lines.get(problem.line) ?? "")).join("\n\n");
}

/** The quoted line goes to logs. It keeps its length, so that the caret stays in place. */
function hidePasswords(line: string): string {
  return line.replace(URL_PASSWORD, (_all, start: string, password: string) => start + "*".repeat(password.length));
}

function formatProblem({ file, line, column, message }: Problem, text: string): string {
  const start = Math.max(0, column - 1 - REACH);
  // A control character would act on the terminal instead of showing.
  const shown = text.slice(start, column + REACH).replace(/(?!\t)\p{Cc}/gu, "?");
  const indent = shown.slice(0, column - 1 - start).replace(/[^\t]/gu, " ");
  const gutter = " ".repeat(String(line).length);
  return `${file}:${line}:${column}: ${message}\n  ${line} | ${shown}\n  ${gutter} | ${indent}^`;
}
