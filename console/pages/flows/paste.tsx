import type { ReactElement } from "react";
import { useLocation } from "wouter";
import { normalizeText } from "../../../src/flow/read/problem.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Field, type Fields } from "../../ui/form.tsx";
import { handOver } from "../designer/pasted.ts";
import { designerHref, YAML } from "./links.ts";

/** It need not be valid JSON yet, since the designer is where mistakes are shown. */
const CONDUCTOR_JSON = /^\s*[{[][\s\S]*"(taskReferenceName|schemaVersion)"\s*:/;

export function PasteDefinition({ onClose }: { onClose(): void }): ReactElement {
  const [, navigate] = useLocation();
  function open({ text = "" }: Fields): void {
    handOver(normalizeText(text));
    navigate(designerHref({ dialect: CONDUCTOR_JSON.test(text) ? "conductor" : YAML }));
  }
  return (
    <Dialog title="Paste a definition" action={{ label: "Open in the designer", onSubmit: open }} onClose={onClose}>
      <Field
        label="Definition"
        hint="A flow's YAML, or a Conductor workflow's JSON. You see it checked before you save it."
      >
        <textarea name="text" className="mono" rows={14} required spellCheck={false} />
      </Field>
    </Dialog>
  );
}
