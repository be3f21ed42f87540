import { about, oneOf, settings } from "../../expressions/shapes.ts";
import type { TriggerKind } from "../kind.ts";
import { hookAddress, SCHEME_NAMES, SECRET_NAME, type Webhook } from "./settings.ts";

export const webhook: TriggerKind<Webhook> = {
  shape: () =>
    about(
      "Fired by a signed POST to /v1/hooks/FLOW/TRIGGER.",
      settings(
        { secret: about("The name of the secret that signs it.", SECRET_NAME) },
        { scheme: about("How the sender shows that it has the secret. Default: github.", oneOf(...SCHEME_NAMES)) },
      ),
    ),
  read(setting) {
    const scheme = SCHEME_NAMES.find((name) => name !== "github" && name === setting.get("scheme")?.text);
    return { secret: setting.main("secret").text, ...(scheme && { scheme }) };
  },
  facts: ["body", "headers", "delivery"],
  describe: ({ scheme }, ...place) => hookAddress(...place) + (scheme ? ` (${scheme})` : ""),
  requires: ({ secret }) => ({ secret }),
  receive: async (...given) => (await import("./receive.ts")).receive(...given),
};
