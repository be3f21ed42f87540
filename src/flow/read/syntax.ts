import { Composer, CST, Lexer, type ParsedNode, Parser, type YAMLError } from "yaml";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import type { Source } from "./source.ts";

// Naming the schema overrules a `%YAML 1.1` line. The library's own search for repeated keys is quadratic.
const OPTIONS = { schema: "core", resolveKnownTags: false, merge: false, intAsBigInt: true, uniqueKeys: false };
/** The parser's stack also holds the document and the scalar being read. */
const STACK_SLACK = 2;

export const TAG_ADVICE = 'YAML reads a leading "!" as a tag. Put the whole value in quotes.';

/** The file's one YAML document, or undefined once it has been reported why there is none. */
export function parseYaml(source: Source, limits: Limits): ParsedNode | undefined {
  if (Buffer.byteLength(source.text) > limits.payloadBytes) {
    source.report(0, "limit", `${overLimit("The file", "payloadBytes", limits)}.`);
    return undefined;
  }
  if (source.text.includes("\0")) {
    source.report(0, "yaml.encoding", "The file is not UTF-8 text. Save it as UTF-8.");
    return undefined;
  }
  const tokens = tokenize(source, limits);
  if (!tokens) return undefined;
  const documents = withoutStacks(() => [...new Composer(OPTIONS).compose(tokens, true, source.text.length)]);
  const errors = documents.flatMap(({ errors, warnings }) => [...errors, ...warnings]);
  reportErrors(source, errors);
  if (errors.length > 0) return undefined;

  const [first, second] = documents.filter(({ contents }) => contents && contents.range[0] < contents.range[1]);
  if (!first) source.report(0, "yaml.empty", 'The file is empty. A flow needs at least "tasks".');
  if (second) source.report(second.range[0], "yaml.documents", "A file holds one flow. Move this one to its own file.");
  return first?.contents ?? undefined;
}

/** The library makes an Error for each slip, and the stacks of a file full of them would fill the heap. */
function withoutStacks<T>(work: () => T): T {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return work();
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

// Depth is bounded before the library recurses: running out of stack inside it can abort the process.
function tokenize(source: Source, limits: Limits): CST.Token[] | undefined {
  const parser = new Parser();
  const tokens: CST.Token[] = [];
  for (const lexeme of new Lexer().lex(source.text)) {
    if (lexeme !== CST.SCALAR && !source.mayParse(1, parser.offset, limits)) return undefined;
    tokens.push(...parser.next(lexeme));
    if (parser.stack.length > limits.jsonDepth + STACK_SLACK) {
      source.report(parser.offset, "limit", `${overLimit("The depth of the YAML", "jsonDepth", limits)}.`);
      return undefined;
    }
  }
  return [...tokens, ...parser.end()];
}

/** One slip makes the parser stumble several times, so each line gets its first error only. */
function reportErrors(source: Source, errors: YAMLError[]): void {
  const lines = new Set<number>();
  for (const error of errors) {
    const { line } = source.locate(error.pos[0]);
    if (!lines.has(line)) source.report(error.pos[0], "yaml.syntax", explain(error, source.text));
    lines.add(line);
  }
}

function explain({ code, message, pos: [offset, end] }: YAMLError, text: string): string {
  if (text.startsWith("${{", offset - 1)) return "Inside { } or [ ], a value with ${{ }} must be in quotes.";
  if (text.slice(offset, end).includes("\u00a0")) return "YAML needs plain spaces, and there is a no-break space here.";
  if (text.startsWith("```", offset)) return "This line of backticks is Markdown, not YAML. Remove it.";
  if (code === "TAG_RESOLVE_FAILED") return TAG_ADVICE;
  if (code === "TAB_AS_INDENT") return "YAML cannot be indented with tabs. Use spaces.";
  const fix = code === "BLOCK_AS_IMPLICIT_KEY" ? ' Check the indentation, and quote a value that holds ": ".' : "";
  return `Invalid YAML: ${message}.${fix}`;
}
