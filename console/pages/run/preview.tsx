import { useQuery } from "@tanstack/react-query";
import { parse } from "csv-parse/browser/esm/sync";
import type { ReactElement } from "react";
import type { FileReference } from "../../../src/engine/run.ts";
import { stringifyJson, tryParseJson } from "../../../src/expressions/json.ts";
import { ApiError } from "../../api/client.ts";
import { Loaded } from "../../ui/feedback.tsx";
import { Table } from "../../ui/table.tsx";

const IMAGE = /\.(png|jpe?g|gif|webp)$/i;
const SHOWN = { bytes: 200_000, rows: 200, columns: 100 };

/** Only pictures are left to the browser. All else becomes text here, so that a file's markup never runs. */
export default function Preview({ url, file }: { url: string; file: FileReference }): ReactElement {
  return IMAGE.test(file.name) ? <img src={url} alt={file.name} /> : <TextPreview url={url} file={file} />;
}

function TextPreview({ url, file: { name, bytes } }: { url: string; file: FileReference }): ReactElement {
  const query = useQuery({ queryKey: [url], queryFn: ({ signal }) => readStart(url, signal), staleTime: "static" });
  return (
    <Loaded query={query}>
      {(text) => {
        if (text.includes("\0")) return <p className="muted">This file is not text. Download it to open it.</p>;
        const json = /\.json$/i.test(name) ? tryParseJson(text) : undefined;
        const [header, ...rows] = /\.[ct]sv$/i.test(name) ? rowsOf(text) : [];
        const isCut = bytes > SHOWN.bytes || rows.length > SHOWN.rows || (header?.length ?? 0) > SHOWN.columns;
        return (
          <>
            {header ? (
              <Table
                label={name}
                rows={[...rows.slice(0, SHOWN.rows).entries()]}
                keyOf={([index]) => String(index)}
                columns={header.slice(0, SHOWN.columns).map((head, at) => ({ head, cell: ([, cells]) => cells[at] }))}
              />
            ) : (
              <pre>{json === undefined ? text : stringifyJson(json, 2)}</pre>
            )}
            {isCut && <p className="muted">This is only the start of the file.</p>}
          </>
        );
      }}
    </Loaded>
  );
}

async function readStart(url: string, signal: AbortSignal): Promise<string> {
  const response = await fetch(url, { signal });
  if (!response.ok || !response.body) throw new ApiError(response.status, await response.json().catch(() => ({})));
  const [reader, start] = [response.body.getReader(), new Uint8Array(SHOWN.bytes)];
  let length = 0;
  while (length < start.length) {
    const { value } = await reader.read();
    if (!value) break;
    start.set(value.subarray(0, start.length - length), length);
    length += value.length;
  }
  await reader.cancel();
  const charset = start[0] === 0xff && start[1] === 0xfe ? "utf-16" : "utf-8";
  return new TextDecoder(charset).decode(start.subarray(0, length), { stream: length >= start.length });
}

/** None if the text is no table, such as one whose rows differ in length. It is then shown as it is. */
function rowsOf(text: string): string[][] {
  const [firstLine = ""] = text.split("\n", 1);
  const [delimiter] = [",", ";", "\t"].sort((a, b) => firstLine.split(b).length - firstLine.split(a).length);
  try {
    return parse(text, { delimiter, skip_empty_lines: true, relax_quotes: true, to: SHOWN.rows + 2 });
  } catch {
    return [];
  }
}
