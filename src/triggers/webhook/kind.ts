import { DEFAULT_NAMESPACE } from "../../engine/namespace.ts";
import { about, matching, settings } from "../../expressions/shapes.ts";
import type { TriggerKind } from "../kind.ts";

export const webhook: TriggerKind<{ secret: string }> = {
  shape: () =>
    about(
      "Fired by a signed POST to /v1/hooks/FLOW/TRIGGER.",
      settings({
        secret: about(
          "The name of the secret that signs it.",
          matching(/^[A-Za-z]\w*$/, "a secret's name, such as github, and never the secret itself"),
        ),
      }),
    ),
  read: (setting) => ({ secret: setting.main("secret").text }),
  facts: ["body", "headers", "delivery"],
  describe: (_settings, flow, trigger, namespace = DEFAULT_NAMESPACE) =>
    `POST /v1/hooks/${namespace === DEFAULT_NAMESPACE ? "" : `${namespace}/`}${flow}/${trigger}`,
  requires: ({ secret }) => ({ secret }),
  receive: async ({ secret }, ...rest) => (await import("./receive.ts")).receive(secret, ...rest),
};
