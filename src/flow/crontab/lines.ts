import { normalizeText } from "../read/problem.ts";

/** Something to tell of one line of a crontab. Lines count from 1. */
export interface Remark {
  line: number;
  message: string;
}

export interface Variable {
  line: number;
  name: string;
  value: string;
}

export interface Entry {
  line: number;
  /** Five fields, or a nickname such as `@daily`. */
  times: string;
  /** The command, after its user in a system crontab. */
  rest: string;
  /** The comments right above it. */
  description: string;
  /** How many of the crontab's variables are set above it. */
  variablesAbove: number;
}

export interface Crontab {
  entries: Entry[];
  variables: Variable[];
  unreadable: Remark[];
  /** What a comment says that it is. */
  declared?: "user" | "system";
  /** The last line, if no line break follows it. */
  unendedLine: number;
}

const VARIABLE = /^(["']?)([^\s="']+)\1\s*=\s*(.*)$/s;
/** For cronie, a `-` in front keeps the job out of the system's log. */
const ENTRY = /^-?(@\S+|[\d*~]\S*(?:\s+\S+){4})(?:\s+(.*))?$/s;
const DECLARATION = /^baton:\s*(user|system) crontab$/i;
/** A heading for the columns, or a job or variable that is commented out. What is above these is not about the next job. */
const NOT_PROSE = /^(m(in\w*)?\s+h(our)?\s|[\d*]\S*\s+[\d*]\S*\s+[\d*]\S*\s|@\w+\s|\w+\s?=|\(?Cron version)/i;

export function readCrontab(text: string): Crontab {
  const lines = normalizeText(text).split("\n");
  const crontab: Crontab = { entries: [], variables: [], unreadable: [], unendedLine: lines.length };
  let comments: string[] = [];
  for (const [index, content] of lines.map((each) => each.trimStart()).entries()) {
    if (content.startsWith("#")) {
      const comment = content.replace(/^[#\s]+/, "").trimEnd();
      const declared = DECLARATION.exec(comment)?.[1]?.toLowerCase();
      if (declared) crontab.declared = declared as Crontab["declared"];
      else if (NOT_PROSE.test(comment)) comments = [];
      else if (/[\p{L}\d]/u.test(comment)) comments.push(comment);
      continue;
    }
    if (content !== "") addLine(crontab, index + 1, content, comments.join(" "));
    comments = [];
  }
  return crontab;
}

function addLine(
  { entries, variables, unreadable }: Crontab,
  line: number,
  content: string,
  description: string,
): void {
  const [, , name, value = ""] = VARIABLE.exec(content) ?? [];
  const [, times, rest = ""] = ENTRY.exec(content) ?? [];
  if (name && /^[A-Za-z_]\w*$/.test(name))
    variables.push({ line, name, value: value.trimEnd().replace(/^(["'])(.*)\1$/s, "$2") });
  else if (name) unreadable.push({ line, message: "A variable's name must be letters, digits and _." });
  else if (times) entries.push({ line, times, rest, description, variablesAbove: variables.length });
  else unreadable.push({ line, message: "It is neither NAME=value, nor five time fields and a command." });
}
