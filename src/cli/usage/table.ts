import type { ValuesOf } from "../options.ts";
import { ACCESS } from "./access.ts";
import { HOSTING } from "./hosting.ts";
import { IMPORTING } from "./importing.ts";
import { LOCAL } from "./local.ts";
import { OPERATING } from "./operating.ts";
import type { JSON_OUTPUT } from "./shared.ts";
import { STEPPING_IN } from "./stepping-in.ts";

export const USAGES = { ...LOCAL, ...HOSTING, ...OPERATING, ...STEPPING_IN, ...ACCESS, ...IMPORTING };

type Commands = {
  [Usage in keyof typeof USAGES as Usage extends `${infer Name} ${string}` ? Name : Usage]: (typeof USAGES)[Usage];
};

export type CommandName = keyof Commands;
export type OptionsOf<Name extends CommandName> = ValuesOf<Commands[Name][number] | typeof JSON_OUTPUT>;
