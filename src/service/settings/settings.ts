import * as z from "zod";
import { allSettings, type Setting, storedSetting, storeSetting } from "../../access/settings.ts";
import { SECRET_NAME } from "../../expressions/secret-name.ts";
import { demandUnchanged, Refusal } from "../../runtime/refusal.ts";
import { operation } from "../operation.ts";
import { NOTHING, SEEN_TIME, TIME, timeOrNull } from "../shapes.ts";

const NAMED = z.strictObject({
  name: z
    .string()
    .regex(SECRET_NAME, "A setting's name is up to 100 letters, digits, - and _, and begins with no digit"),
  setAt: SEEN_TIME.describe("Gives 409 unless it was last set at this time"),
});
const SETTING = z.object({
  name: z.string(),
  value: z.string(),
  source: z.enum(["store", "environment"]),
  setBy: z.string().nullable(),
  setAt: TIME.nullable(),
});

export type SettingJson = z.output<typeof SETTING>;

function settingJson({ name, value, by, at }: Setting): SettingJson {
  return { name, value, source: at === undefined ? "environment" : "store", setBy: by ?? null, setAt: timeOrNull(at) };
}

function changedMeanwhile(name: string): string {
  return `The setting ${name} has been changed or deleted meanwhile.`;
}

export const listSettings = operation(
  { needs: "read", summary: "Lists the settings with their values", request: NOTHING, answer: z.array(SETTING) },
  async ({ catalog }) => {
    await catalog.refresh();
    return allSettings(catalog).map(settingJson);
  },
);

export const setSetting = operation(
  {
    needs: "administer",
    summary: "Stores a setting, for the runs that start from now on",
    request: NAMED.extend({ value: z.string().max(64 * 1024, "A setting is up to 64 KiB") }),
    answer: SETTING,
  },
  ({ catalog }, { name: by }, { name, value, setAt }) =>
    catalog.edit((editor) => {
      demandUnchanged(setAt, storedSetting(catalog, name)?.at, changedMeanwhile(name));
      storeSetting(editor, name, value, by);
      return settingJson({ name, value, by, at: editor.nowMs });
    }),
);

export const deleteSetting = operation(
  { needs: "administer", summary: "Deletes a stored setting", request: NAMED, answer: z.object({ name: z.string() }) },
  ({ catalog }, caller, { name, setAt }) =>
    catalog.edit((editor) => {
      const stored = storedSetting(catalog, name);
      if (!stored) throw new Refusal("missing", `No setting ${name} is stored.`);
      demandUnchanged(setAt, stored.at, changedMeanwhile(name));
      storeSetting(editor, stored.name, undefined, caller.name);
      return { name: stored.name };
    }),
);
