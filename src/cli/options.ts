import { type Command, InvalidArgumentError, Option } from "commander";
import { parseDurationMs } from "../expressions/duration.ts";
import { type Json, parseJson } from "../expressions/json.ts";
import { DEFAULT_LIMITS, type Limits, limitName } from "../expressions/limits.ts";
import { Refusal } from "../runtime/refusal.ts";

export const DEFAULT_PORT = 8080;
export const DEFAULT_DATA = ".baton";

const LIMIT_KEYS = new Map((Object.keys(DEFAULT_LIMITS) as (keyof Limits)[]).map((key) => [limitName(key), key]));

/** `value` is never set. Its type is that of what a command gets for the option. */
interface TypedOption<Flags extends string, Value> extends Option {
  flags: Flags;
  value?: Value;
  default(value: Value, description?: string): this & { value: Value };
  makeOptionMandatory(): this & { value: Value };
}

/** Commander's name for an option, which is `dryRun` for `--dry-run`. */
type NameOf<Flags> = Flags extends `${string}--${infer Long}`
  ? CamelCase<Long extends `${infer Name} ${string}` ? Name : Long>
  : never;
type CamelCase<Name> = Name extends `${infer First}-${infer Rest}`
  ? `${First}${Capitalize<CamelCase<Rest> & string>}`
  : Name;

/** What a command gets for a union of options. */
export type ValuesOf<Options> = {
  [Each in Extract<Options, { flags: string; value?: unknown }> as NameOf<Each["flags"]>]: Each["value"];
};

/** An option that is also a `BATON_*` variable. */
export function option<Flags extends string, Value = Flags extends `${string}>` ? string : boolean>(
  flags: Flags,
  description: string,
  parse?: (text: string, before: Value) => Value,
): TypedOption<Flags, NoInfer<Value>> {
  const made = new Option(flags, description);
  if (parse) made.argParser(parse);
  return made.env(`BATON_${made.name().toUpperCase().replaceAll("-", "_")}`) as TypedOption<Flags, Value>;
}

/** For an option whose variable people have set for another command, where it means something else. */
export function withoutVariable<Made extends Option>(made: Made): Made {
  return Object.assign(made, { envVar: undefined });
}

export function isOn(text: string | undefined): boolean {
  return /^(1|true|yes|on)$/i.test(text ?? "");
}

/** Commander takes any value of a switch's variable as on, `0` included. */
export function readSwitchVariables(command: Command): void {
  for (const each of command.options) {
    if (!each.isBoolean() || command.getOptionValueSource(each.attributeName()) !== "env") continue;
    const text = process.env[each.envVar ?? ""] ?? "";
    if (!isOn(text) && !/^(0|false|no|off)$/i.test(text)) command.error(`${each.envVar} must be true or false.`);
    command.setOptionValue(each.attributeName(), isOn(text));
  }
}

export function wholeNumber(least: number, most: number = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    const range = most === Number.MAX_SAFE_INTEGER ? `of at least ${least}` : `from ${least} to ${most}`;
    throw new InvalidArgumentError(`Give a whole number ${range}.`);
  };
}

/** In milliseconds. */
export function duration(text: string): number {
  const durationMs = parseDurationMs(text);
  if (durationMs === undefined) throw new InvalidArgumentError("Give a duration with its unit, such as 30s or 90d.");
  return durationMs;
}

export function lease(text: string): number {
  if (duration(text) < 1000) throw new InvalidArgumentError("Give at least 1s.");
  return duration(text);
}

export function webUrl(text: string): string {
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return text;
  throw new InvalidArgumentError("Give a URL that begins with http:// or https://.");
}

export function nonEmpty(text: string): string {
  if (text === "") throw new InvalidArgumentError("It cannot be empty.");
  return text;
}

export function runId(text: string): string {
  if (/^[\da-f-]+$/i.test(text) || text.includes("/")) return text;
  throw new Refusal("missing", `${JSON.stringify(text)} is not a run's id, an end of one, or FLOW/KEY.`);
}

function splitPair(text: string): [name: string, value: string] {
  const at = text.indexOf("=");
  if (at < 1) throw new InvalidArgumentError("Write it as name=value.");
  return [text.slice(0, at), text.slice(at + 1)];
}

export function readJson(what: string, text: string | undefined): Json | undefined {
  try {
    return text === undefined ? undefined : parseJson(text);
  } catch (error) {
    throw new Refusal("invalid", `${what} is not JSON: ${(error as Error).message}`);
  }
}

/** A variable cannot be repeated, so commas separate too. */
export function addItems(text: string, items: string[] = []): string[] {
  return [...items, ...text.split(",").map((item) => nonEmpty(item.trim()))];
}

export function addLabels(text: string, labels: Record<string, string> = {}): Record<string, string> {
  return { ...labels, ...Object.fromEntries(addItems(text).map(splitPair)) };
}

export function addPair(text: string, pairs: string[] = []): string[] {
  return [...pairs, splitPair(text).join("=")];
}

export function addInput(text: string, inputs: Record<string, string> = {}): Record<string, string> {
  const [name, value] = splitPair(text);
  return { ...inputs, [name]: value };
}

/** Commander drops the variable once the option is given, which would undo its other limits. */
export function addLimits(text: string, limits: Limits): Limits {
  const variable = limits === DEFAULT_LIMITS ? process.env.BATON_LIMIT : undefined;
  const changes = [...(variable?.split(",") ?? []), ...text.split(",")].map((pair) => {
    const [name, value] = splitPair(pair.trim());
    const key = LIMIT_KEYS.get(name);
    if (!key) throw new InvalidArgumentError(`The limits are ${[...LIMIT_KEYS.keys()].join(", ")}.`);
    return [key, wholeNumber(1)(value)];
  });
  return { ...limits, ...Object.fromEntries(changes) };
}
