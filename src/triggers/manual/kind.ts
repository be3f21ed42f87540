import { about, BOOLEAN, optionalSettings } from "../../expressions/shapes.ts";
import type { TriggerKind } from "../kind.ts";

export const manual: TriggerKind<{ confirm?: boolean }> = {
  shape: () =>
    about(
      "Fired by a person, from the command line, the API or the console.",
      optionalSettings({ confirm: about("Ask before starting.", BOOLEAN) }),
    ),
  read: (setting) => (setting.get("confirm")?.value === true ? { confirm: true } : {}),
  describe: () => undefined,
};
