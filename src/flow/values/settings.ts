import { settingIn, settingsInEnvironment, valueIn, variableOf } from "../../access/settings.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import type { Reference } from "../../expressions/expression.ts";
import { SECRET_NAME } from "../../expressions/secret-name.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Field } from "../read/field.ts";

/** Where a start finds the settings that its flow names. */
export interface SettingSource {
  get(name: string): string | undefined;
  /** A sentence that says how to give it a value. */
  advise(name: string): string;
}

export function settingsOf(catalog: Catalog): SettingSource {
  return {
    get: (name) => settingIn(catalog, name),
    advise: (name) => `Set it with "baton settings set ${name} VALUE".`,
  };
}

export const LOCAL_SETTINGS: SettingSource = {
  get: (name) => valueIn(settingsInEnvironment(), name),
  advise: (name) => `Set the variable ${variableOf(name)}.`,
};

/** A run keeps only those that its flow names, so `settings` cannot be read as a whole. */
export function noteSetting(names: Set<string>, field: Field, { path: [, name], offset }: Reference): void {
  if (name !== undefined && SECRET_NAME.test(name)) names.add(name);
  else field.report("setting.unnamed", "Name one setting, as in settings.region.", offset);
}

/** One sentence for each that has no value. */
export function unsetSettings(flow: string, names: string[] | undefined, source: SettingSource): string[] {
  const unset = names?.filter((name) => source.get(name) === undefined) ?? [];
  return unset.map((name) => `"${flow}" needs the setting "${name}", which is not set. ${source.advise(name)}`);
}

export function settingsFor(
  flow: string,
  names: string[] | undefined,
  source: SettingSource,
): Record<string, string> | undefined {
  if (!names?.length) return undefined;
  const problems = unsetSettings(flow, names, source);
  if (problems.length > 0) throw new Refusal("invalid", problems.join("\n"));
  return Object.fromEntries(names.map((name) => [name, source.get(name) ?? ""]));
}
