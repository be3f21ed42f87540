import { structuredPatch } from "diff";
import type { ReactElement } from "react";
import { normalizeText } from "../../../src/flow/problem.ts";
import { Dialog } from "../../ui/dialog.tsx";
import type { Stored } from "./formats.ts";

const TONES: Record<string, string> = { "+": "good", "-": "bad" };

interface ConflictProps {
  theirs: Stored;
  /** It is not the definition that was opened, but has the name that the text gives. */
  isNamesake: boolean;
  mine: string;
  onReplace(theirs: Stored): void;
  onTake(theirs: Stored): void;
  onClose(): void;
}

export function Conflict({ theirs, isNamesake, mine, onReplace, onTake, onClose }: ConflictProps): ReactElement {
  const { hunks } = structuredPatch("", "", normalizeText(theirs.text), mine, "", "", { context: 2 });
  const lines = hunks.flatMap((hunk, at) => (at > 0 ? ["…", ...hunk.lines] : hunk.lines));
  return (
    <Dialog
      title={isNamesake ? `${theirs.name} already exists` : `Someone else has saved ${theirs.name}`}
      action={{ label: "Replace it with mine", isDangerous: true, onSubmit: () => onReplace(theirs) }}
      onClose={onClose}
    >
      <p>
        Nothing was saved. Replacing version {theirs.version} would remove the lines marked − and add those marked +.
        {isNamesake && " To keep both, give yours another name."}
      </p>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard */}
      <pre className="difference" tabIndex={0}>
        {[...lines.entries()].map(([at, line]) => (
          <span key={at} className={TONES[line.charAt(0)]}>
            {line}
          </span>
        ))}
      </pre>
      {!isNamesake && (
        <div className="row">
          <button type="button" onClick={() => onTake(theirs)}>
            Edit theirs instead
          </button>
          <small>Undo brings yours back.</small>
        </div>
      )}
    </Dialog>
  );
}
