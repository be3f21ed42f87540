import { readMailbox } from "../../tasks/mail/address.ts";
import type { Variable } from "./lines.ts";

const SECRET_WORD = /passw|passphrase|(^|_)pass($|_)|_pwd$|secret|token|credential|key$|webhook/i;
const URL_PASSWORD = /:\/\/[^\s:/]{0,200}:[^\s@/]{1,500}@/;
/** A value that begins with `$` comes from elsewhere. */
const SECRET_ARGUMENTS = [
  /(pass(w(or)?d|phrase)?|_pwd|secret|token|key)=["']?[^\s$"']/i,
  /--[\w-]{0,30}(pass(w(or)?d|phrase)?|secret|token|api-?key) +["']?[^\s$"'-]/i,
  /(bearer|authorization: ?basic|(token|api-?key):) ?["']?[^\s$"']/i,
  /\b(mysql|mariadb)\S{0,9} .{0,200}-p[^\s$]/i,
  /\b(sshpass +-p|redis-cli .{0,200}-a) *["']?[^\s$"']/,
  /\bcurl .{0,200}(-[a-zA-Z]{0,9}u|--user) *[^\s:]{1,200}:[^\s$]/,
];

export function isSecretVariable({ name, value }: Pick<Variable, "name" | "value">): boolean {
  return (SECRET_WORD.test(name) && value !== "") || URL_PASSWORD.test(value);
}

export function holdsSecret(command: string): boolean {
  return [...SECRET_ARGUMENTS, URL_PASSWORD].some((pattern) => pattern.test(command));
}

/** Those of MAILTO's recipients that are whole addresses, unlike `root`. */
export function addressesIn(mailTo: string): string[] {
  return recipientsIn(mailTo).filter((each) => readMailbox(each) && !each.includes("$"));
}

function recipientsIn(mailTo: string): string[] {
  return mailTo.split(/[\s,]+/).filter(Boolean);
}

/** Where a variable does not do in a flow what it did in cron, or what its author may think. No note shows a secret. */
export function notesOnVariable(variable: Variable, hostZone: string): string[] {
  const { name, value } = variable;
  const addresses = addressesIn(value);
  const local = recipientsIn(value).filter((each) => !addresses.includes(each));
  const isSecret = isSecretVariable(variable);
  return [
    isSecret &&
      `${name} looks like a secret, and the flows below hold it as text. Store it with "baton secrets set ${name}", and write \${{ secrets.${name} }} in its place.`,
    !isSecret &&
      /\$[{A-Za-z_]|(^|:)~\//.test(value) &&
      `Cron expands no $ or ~ in ${name}, so the flows do not either.`,
    /^["']|\s#/.test(value) && `As in cron, ${name} keeps the rest of its line, with any comment or unmatched quote.`,
    name === "MAILTO" &&
      addresses.length > 0 &&
      'Cron mailed all output. The flows keep it for "baton logs", and mail only a failure, for which the server needs --smtp-url.',
    name === "MAILTO" && local.length > 0 && `No mail goes to ${local.join(", ")}: an alert needs a whole address.`,
    name === "CRON_TZ" &&
      value !== "" &&
      value !== hostZone &&
      `The jobs below fire in ${value}, as in cronie. Debian's cron ignores CRON_TZ, and fired them in the host's zone.`,
    name === "TZ" && value !== hostZone && "TZ reaches only the commands. As in cron, it does not move their times.",
    name === "RANDOM_DELAY" && "RANDOM_DELAY has no effect: the flows start on time.",
  ].flatMap((note) => note || []);
}
