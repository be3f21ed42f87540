import type { ReactElement } from "react";
import { normalizeText } from "../../../src/flow/read/problem.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Diff } from "../../ui/diff.tsx";
import { Dependents } from "../flows/dependents.tsx";
import { type Stored, withVersion } from "./formats.ts";
import type { Answers, Question } from "./use-saving.ts";

interface QuestionProps<Kind = Question["kind"]> {
  question: Question & { kind: Kind };
  mine: string;
  onAnswer(answers: Answers): void;
  onTake(theirs: Stored): void;
  onClose(): void;
}

/** What saving must know before it replaces or doubles anything. */
export function SaveQuestion({ question, ...props }: QuestionProps): ReactElement {
  if (question.kind === "rename") return <Rename {...props} question={question} />;
  if (question.kind === "replace") return <Replace {...props} question={question} />;
  return (
    <Dialog
      title={`${question.name} has been deleted or renamed`}
      action={{ label: "Save it again", onSubmit: () => props.onAnswer({ revives: true }) }}
      onClose={props.onClose}
    >
      <p>Nothing was saved. Saving brings it back, and its triggers fire again.</p>
    </Dialog>
  );
}

/** It scrolls by itself, so that the choices below it stay in view. */
function Changes({ from, mine }: { from: Stored; mine: string }): ReactElement {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard
    <section className="changes" aria-label="Changes" tabIndex={0}>
      <Diff before={normalizeText(from.text)} after={mine} />
    </section>
  );
}

function Replace({ question, mine, onAnswer, onTake, onClose }: QuestionProps<"replace">): ReactElement {
  const { theirs, whose, next } = question;
  const titles = {
    seen: `${theirs.name} already has a version ${theirs.version}`,
    namesake: `${theirs.name} already exists`,
    changed: `Someone else has saved ${theirs.name}`,
  };
  const replace = (): void => onAnswer({ accepted: theirs });
  return (
    <Dialog
      title={titles[whose]}
      action={
        next
          ? { label: `Save as version ${next}`, onSubmit: () => onAnswer({ text: withVersion(mine, next) }) }
          : { label: "Replace it with mine", isDangerous: true, onSubmit: replace }
      }
      onClose={onClose}
    >
      <p>
        Nothing was saved. Replacing version {theirs.version} would remove the lines marked − and add those marked +.
        {whose === "namesake" && " To keep both, give yours another name."}
      </p>
      <Changes from={theirs} mine={mine} />
      {whose === "changed" && (
        <div className="row">
          <button type="button" onClick={() => onTake(theirs)}>
            Edit theirs instead
          </button>
          <small>Undo brings yours back.</small>
        </div>
      )}
      {next && (
        <div className="row">
          <button type="button" onClick={replace}>
            Overwrite version {theirs.version}
          </button>
          <small>Its present text is then lost.</small>
        </div>
      )}
    </Dialog>
  );
}

function Rename({ question, mine, onAnswer, onClose }: QuestionProps<"rename">): ReactElement {
  const { old, name, isChanged } = question;
  return (
    <Dialog
      title={`Rename ${old.name} to ${name}`}
      action={{ label: "Rename", onSubmit: () => onAnswer({ renames: old }) }}
      onClose={onClose}
    >
      <p>
        Its triggers move to the new name with their records and switches, and its webhooks get new addresses. Its runs
        and earlier versions stay under the old name, and keys that are limited to that name do not reach the new one.
      </p>
      {isChanged && <p className="notice warn">Someone else has saved {old.name} since you began.</p>}
      <Dependents name={old.name} hasSelf />
      <Changes from={old} mine={mine} />
      <div className="row">
        <button type="button" onClick={() => onAnswer({ renames: null })}>
          Save as a copy
        </button>
        <small>Both then exist, and the triggers of both fire.</small>
      </div>
    </Dialog>
  );
}
