import { Download } from "lucide-react";
import type { ReactElement } from "react";
import type { DefinitionJson } from "../../../src/flow/operations/flows.ts";
import { Card } from "../../ui/page.tsx";
import { YAML } from "./links.ts";

function download(file: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text]));
  Object.assign(document.createElement("a"), { href, download: file }).click();
  URL.revokeObjectURL(href);
}

export function Source({ flow: { name, dialect, source } }: { flow: DefinitionJson }): ReactElement {
  const file = `${name}.${dialect === YAML ? "yaml" : "json"}`;
  const lines = source.replace(/\n$/, "").split("\n");
  const save = (
    <button type="button" className="small" onClick={() => download(file, source)}>
      <Download aria-hidden /> Download
    </button>
  );
  // Two texts and not an element for each line, so that a flow of any length shows at once.
  return (
    <Card title={file} actions={save} isFlush>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard */}
      <section className="flow-source scroll" aria-label="Source" tabIndex={0}>
        <pre aria-hidden>{lines.map((_, at) => at + 1).join("\n")}</pre>
        <pre>{source}</pre>
      </section>
    </Card>
  );
}
