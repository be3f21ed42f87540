import { lazy, type ReactElement, Suspense, useState } from "react";
import type { FileReference } from "../../../src/engine/run.ts";
import type { RunFile } from "../../../src/service/runs/files.ts";
import { withQuery } from "../../api/client.ts";
import { inNamespace } from "../../api/namespace.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Empty, Loaded, Waiting } from "../../ui/feedback.tsx";
import { Card } from "../../ui/page.tsx";
import { Table } from "../../ui/table.tsx";
import { useFresh } from "./fresh.ts";
import type { Picture } from "./picture.ts";

const Preview = lazy(() => import("./preview.tsx"));
const UNITS = ["bytes", "kB", "MB", "GB"];
const SHOWN_AT_FIRST = 200;

type Listed = FileReference & Pick<RunFile, "path"> & Partial<RunFile>;

function sizeText(bytes: number): string {
  const power = Math.min(Math.floor((String(bytes).length - 1) / 3), UNITS.length - 1);
  return `${Number((bytes / 1000 ** power).toFixed(1))} ${bytes === 1 ? "byte" : UNITS[power]}`;
}

export function Files({ picture }: { picture: Picture }): ReactElement {
  return (
    <Loaded query={useFresh<RunFile[]>(picture, "files")}>
      {(files) => (
        <Card isFlush>
          {files.length > 0 ? (
            <FileTable run={picture.run.id} files={files} />
          ) : (
            <Empty title="No files have been kept">Those of output_files and save_as show here.</Empty>
          )}
        </Card>
      )}
    </Loaded>
  );
}

export function FileTable({ run, files }: { run: string; files: Listed[] }): ReactElement {
  const [previewed, setPreviewed] = useState<Listed>();
  const [count, setCount] = useState(SHOWN_AT_FIRST);
  const urlOf = ({ sha256, name }: Listed): string =>
    inNamespace(withQuery(`/v1/runs/${run}/files/${sha256}`, { name }));
  const taskColumn = { head: "Task", cell: ({ task, item }: Listed) => (item === null ? task : `${task}[${item}]`) };
  return (
    <>
      <Table
        label="Files"
        rows={files.slice(0, count)}
        keyOf={({ attempt, path }) => `${attempt} ${path}`}
        columns={[
          ...(files[0]?.task ? [taskColumn] : []),
          {
            head: "File",
            className: "wide",
            cell: (file) => (
              <a href={urlOf(file)} download title="Download">
                {file.path}
              </a>
            ),
          },
          { head: "Size", className: "end", cell: ({ bytes }) => sizeText(bytes) },
          {
            head: "Preview",
            isQuiet: true,
            className: "end",
            cell: (file) => (
              <button
                type="button"
                className="small"
                aria-label={`Preview ${file.path}`}
                onClick={() => setPreviewed(file)}
              >
                Preview
              </button>
            ),
          },
        ]}
      />
      {files.length > count && (
        <button type="button" className="quiet" onClick={() => setCount(count * 5)}>
          Show more of the {files.length.toLocaleString("en")} files
        </button>
      )}
      {previewed && (
        <Dialog title={previewed.path} onClose={() => setPreviewed(undefined)}>
          <div className="file-preview stack">
            <div>
              <a href={urlOf(previewed)} download>
                Download {sizeText(previewed.bytes)}
              </a>
            </div>
            <Suspense fallback={<Waiting />}>
              <Preview url={urlOf(previewed)} file={previewed} />
            </Suspense>
          </div>
        </Dialog>
      )}
    </>
  );
}
