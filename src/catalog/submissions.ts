import { groupBy } from "../expressions/group-by.ts";
import { digestOf } from "../runtime/digest.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { Catalog, CatalogEditor } from "./catalog.ts";
import { dropRejections, keepRejection, REJECTION, type Rejection, rejectionsIn } from "./rejections.ts";

export const SUBMISSION = "submission";

/** A definition as it is to be saved. */
export interface Draft {
  /** As people call it: `flow`, for one. */
  kind: string;
  name: string;
  /** Set where the author chooses the version. */
  version?: number;
  /** What its kind saves. */
  body: string;
}

export interface Submission extends Draft {
  /** Derives from the draft, so what is approved is what was read. */
  id: string;
  by: string;
  at: number;
  /** How many by other authors, for the same thing, have been approved while it waited. */
  overtaken?: number;
}

export interface DefinitionKind {
  /** It concerns all flows, so a key that is limited to some has no say in it. */
  ignoresFlows?: boolean;
  /** What an approver reads: the text that runs now, and the one that would replace it. */
  texts(draft: Draft): Promise<{ current: string; submitted: string }>;
  enact(editor: CatalogEditor, submission: Submission): void;
  /** Is called once that has committed. */
  enacted?(): void;
}

/** Definitions that wait until someone other than their author approves them. */
export class Submissions {
  readonly kinds = new Map<string, DefinitionKind>();
  private readonly slotsBySubject: () => Map<string, string[]>;
  private readonly rejections: () => Rejection[];

  constructor(
    private readonly catalog: Catalog,
    readonly isRequired: boolean,
  ) {
    this.slotsBySubject = catalog.cached([SUBMISSION], () =>
      groupBy(catalog.names(SUBMISSION), (slot) => slot.split(" ")[0] ?? ""),
    );
    this.rejections = catalog.cached([REJECTION], () => rejectionsIn(catalog));
  }

  /** Gives its id. It takes the place of its author's earlier one for the same thing. Other authors' go on waiting. */
  submit(editor: CatalogEditor, draft: Draft, by: string): string {
    const { kind, name, version, body } = draft;
    const id = digestOf([kind, name, version, body]);
    const waiting = this.waitingFor(draft);
    for (const [slot, other] of waiting) if (other.by === by && other.id !== id) editor.unset(SUBMISSION, slot);
    if (waiting.some(([, other]) => other.id === id)) return id;
    editor.set(SUBMISSION, `${subjectOf(draft)} ${id}`, { kind, name, version, body, id, by, at: editor.nowMs });
    editor.audit({ by, action: `${kind}.submit`, target: name, detail: id });
    dropRejections(this.rejections(), editor, { id, kind, name, author: by });
    return id;
  }

  /** For a definition that is retired, or that `author` has saved as it already runs. */
  withdraw(editor: CatalogEditor, draft: Omit<Draft, "body">, author?: string): void {
    for (const [slot, { by }] of this.waitingFor(draft)) if (by === (author ?? by)) editor.unset(SUBMISSION, slot);
  }

  /** Oldest first, as the catalog stands. */
  all(): Submission[] {
    return this.catalog.readAll<Submission>(SUBMISSION).sort((a, b) => a.at - b.at);
  }

  kindOf({ kind }: Draft): DefinitionKind {
    const found = this.kinds.get(kind);
    if (!found) throw new Refusal("conflict", `This server has no definitions of the kind "${kind}".`);
    return found;
  }

  approve(editor: CatalogEditor, submission: Submission): void {
    this.kindOf(submission).enact(editor, submission);
    for (const [slot, other] of this.waitingFor(submission)) {
      if (other.id === submission.id) editor.unset(SUBMISSION, slot);
      else editor.set(SUBMISSION, slot, { ...other, overtaken: (other.overtaken ?? 0) + 1 });
    }
  }

  reject(editor: CatalogEditor, submission: Submission, by: string, comment: string | undefined): void {
    const { id, kind, name, by: author } = submission;
    for (const [slot, other] of this.waitingFor(submission)) if (other.id === id) editor.unset(SUBMISSION, slot);
    keepRejection(this.catalog, editor, { id, kind, name, author, by, at: editor.nowMs, comment });
  }

  private waitingFor(draft: Omit<Draft, "body">): [slot: string, submission: Submission][] {
    const slots = this.slotsBySubject().get(subjectOf(draft)) ?? [];
    return slots.map((slot) => [slot, this.catalog.read(SUBMISSION, slot) as Submission]);
  }
}

/** The slot of each submission for it begins with this. */
function subjectOf({ kind, name, version }: Omit<Draft, "body">): string {
  return digestOf([kind, name, version]);
}
