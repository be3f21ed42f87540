import type { Catalog, CatalogEditor } from "../catalog/catalog.ts";
import { mayUseServer } from "../catalog/namespaces.ts";
import { secretName } from "./secrets.ts";

// Settings are named and found as secrets are, but stored as plain text.
const KIND = "setting";
const PREFIX = "BATON_SETTING_";

/** One without `by` and `at` is a variable of the server. */
export interface Setting {
  name: string;
  value: string;
  by?: string;
  at?: number;
}

export function variableOf(name: string): string {
  return PREFIX + secretName(name);
}

export function settingsInEnvironment(): Setting[] {
  return Object.entries(process.env).flatMap(([variable, value]) =>
    variable.startsWith(PREFIX) && value ? { name: variable.slice(PREFIX.length), value } : [],
  );
}

export function valueIn(settings: Setting[], name: string): string | undefined {
  return settings.find((each) => secretName(each.name) === secretName(name))?.value;
}

export function storedSetting(catalog: Catalog, name: string): Setting | undefined {
  return catalog.read(KIND, secretName(name));
}

/** The server's variables are part of its host. */
function variablesOf(catalog: Catalog): Setting[] {
  return mayUseServer(catalog) ? settingsInEnvironment() : [];
}

/** As the catalog stands. A stored one comes before a variable. */
export function settingIn(catalog: Catalog, name: string): string | undefined {
  return storedSetting(catalog, name)?.value ?? valueIn(variablesOf(catalog), name);
}

export function allSettings(catalog: Catalog): Setting[] {
  const variables = variablesOf(catalog).filter(({ name }) => !storedSetting(catalog, name));
  return [...catalog.readAll<Setting>(KIND), ...variables];
}

/** Without a value, it deletes the setting. */
export function storeSetting(editor: CatalogEditor, name: string, value: string | undefined, by: string): void {
  if (value === undefined) editor.unset(KIND, secretName(name));
  else editor.set(KIND, secretName(name), { name, value, by, at: editor.nowMs } satisfies Setting);
  editor.audit({ by, action: value === undefined ? "setting.delete" : "setting.set", target: name });
}
