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

/** A line for each of the files that are stored with the version. */
export function filesText({ files = [] }: DefinitionJson): string {
  return files.map(({ name, mode, sha256 }) => `${mode.toString(8)}  ${sha256.slice(0, 12)}  ${name}\n`).join("");
}

export function Source({ flow }: { flow: DefinitionJson }): ReactElement {
  const { name, dialect, source, files } = flow;
  const file = `${name}.${dialect === YAML ? "yaml" : "json"}`;
  const lines = source.replace(/\n$/, "").split("\n");
  const save = (
    <button type="button" className="small" onClick={() => download(file, source)}>
      <Download aria-hidden /> Download
    </button>
  );
  // Two texts and not an element for each line, so that a flow of any length shows at once.
  return (
    <>
      <Card title={file} actions={save} isFlush>
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard */}
        <section className="flow-source scroll" aria-label="Source" tabIndex={0}>
          <pre aria-hidden>{lines.map((_, at) => at + 1).join("\n")}</pre>
          <pre>{source}</pre>
        </section>
      </Card>
      {files && (
        <Card title="Files, with their modes and checksums">
          <pre className="scroll">{filesText(flow)}</pre>
        </Card>
      )}
    </>
  );
}
