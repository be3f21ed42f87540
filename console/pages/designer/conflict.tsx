import type { ReactElement } from "react";
import { normalizeText } from "../../../src/flow/problem.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Diff } from "../../ui/diff.tsx";
import type { Stored } from "./formats.ts";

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
      {!isNamesake && (
        <div className="row">
          <button type="button" onClick={() => onTake(theirs)}>
            Edit theirs instead
          </button>
          <small>Undo brings yours back.</small>
        </div>
      )}
      <Diff before={normalizeText(theirs.text)} after={mine} />
    </Dialog>
  );
}
