import { type Principal, reaches } from "../access/principal.ts";
import { digestOf } from "../runtime/digest.ts";
import { demandUnchanged, Refusal } from "../runtime/refusal.ts";
import type { Catalog, CatalogEditor } from "./catalog.ts";
import { dropRejections, keepRejection, type Rejection, rejectionsIn } from "./rejections.ts";

const KIND = "submission";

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

type Filed = [slot: string, submission: Submission];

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
  readonly isRequired: boolean;
  readonly kinds = new Map<string, DefinitionKind>();
  private readonly catalog: Catalog;

  constructor(catalog: Catalog, isRequired: boolean) {
    this.catalog = catalog;
    this.isRequired = isRequired;
  }

  /** Gives its id. It takes the place of its author's earlier one for the same thing. Other authors' go on waiting. */
  submit(editor: CatalogEditor, draft: Draft, by: string): string {
    const { kind, name, version, body } = draft;
    const id = digestOf([kind, name, version, body]);
    const waiting = this.waitingFor(draft);
    this.discard(
      editor,
      waiting.filter(([, other]) => other.by === by && other.id !== id),
    );
    if (waiting.some(([, other]) => other.id === id)) return id;
    put(editor, `${subjectOf(draft)} ${id}`, { kind, name, version, body, id, by, at: editor.nowMs });
    editor.audit({ by, action: `${kind}.submit`, target: name, detail: id });
    dropRejections(this.catalog, editor, { id, kind, name, author: by });
    return id;
  }

  /** For a definition that is retired, or that `author` has saved as it already runs. */
  withdraw(editor: CatalogEditor, draft: Omit<Draft, "body">, author?: string): void {
    this.discard(
      editor,
      this.waitingFor(draft).filter(([, { by }]) => by === (author ?? by)),
    );
  }

  /** Those that the caller reaches, oldest first, as the catalog stands. */
  all(principal: Pick<Principal, "flows">): Submission[] {
    return this.catalog
      .names(KIND)
      .flatMap((slot) => this.read(slot) ?? [])
      .filter((submission) => this.isWithinReach(submission, principal))
      .sort((a, b) => a.at - b.at);
  }

  rejections(principal: Pick<Principal, "flows">): Rejection[] {
    return rejectionsIn(this.catalog).filter((rejection) => this.isWithinReach(rejection, principal));
  }

  private isWithinReach({ kind, name }: Pick<Draft, "kind" | "name">, principal: Pick<Principal, "flows">): boolean {
    return this.kinds.get(kind)?.ignoresFlows ? !principal.flows : reaches(principal, "flows", name);
  }

  find(id: string, principal: Principal): Submission {
    const found = this.all(principal).find((submission) => submission.id === id);
    if (!found) throw new Refusal("missing", `No submission has the id "${id}". It may have been decided or replaced.`);
    return found;
  }

  kindOf({ kind }: Draft): DefinitionKind {
    const found = this.kinds.get(kind);
    if (!found) throw new Refusal("conflict", `This server has no definitions of the kind "${kind}".`);
    return found;
  }

  /** An author may reject their own. */
  async decide(
    id: string,
    verdict: "approve" | "reject",
    principal: Principal,
    { comment, overtaken }: { comment?: string; overtaken?: number },
  ): Promise<Submission> {
    const decided = await this.catalog.edit((editor) => {
      const submission = this.find(id, principal);
      const { kind, name, by } = submission;
      if (verdict === "approve") {
        if (by === principal.name)
          throw new Refusal("forbidden", `${by} submitted this, so someone else must approve it.`);
        demandUnchanged(
          overtaken,
          submission.overtaken ?? 0,
          `Another change to "${name}" has been approved meanwhile.`,
        );
        this.kindOf(submission).enact(editor, submission);
      }
      for (const [slot, other] of this.waitingFor(submission)) {
        if (other.id === id) this.discard(editor, [[slot, other]]);
        else if (verdict === "approve") put(editor, slot, { ...other, overtaken: (other.overtaken ?? 0) + 1 });
      }
      const detail = `${id} by ${by}${comment ? `: ${comment}` : ""}`;
      editor.audit({ by: principal.name, action: `${kind}.${verdict}`, target: name, detail });
      if (verdict === "reject")
        keepRejection(this.catalog, editor, {
          id,
          kind,
          name,
          author: by,
          by: principal.name,
          at: editor.nowMs,
          comment,
        });
      return submission;
    });
    this.kinds.get(decided.kind)?.enacted?.();
    return decided;
  }

  private waitingFor(draft: Omit<Draft, "body">): Filed[] {
    const subject = subjectOf(draft);
    return this.catalog.names(KIND).flatMap((slot): Filed[] => {
      const submission = slot.startsWith(subject) && this.read(slot);
      return submission ? [[slot, submission]] : [];
    });
  }

  private discard(editor: CatalogEditor, filed: Filed[]): void {
    for (const [slot] of filed) editor.delete({ kind: KIND, name: slot, version: 0 });
  }

  private read(slot: string): Submission | undefined {
    const entry = this.catalog.get(KIND, slot);
    return entry && JSON.parse(entry.body);
  }
}

function put(editor: CatalogEditor, slot: string, submission: Submission): void {
  editor.put({ kind: KIND, name: slot, version: 0, body: JSON.stringify(submission) });
}

/** The slot of each submission for it begins with this. */
function subjectOf({ kind, name, version }: Omit<Draft, "body">): string {
  return digestOf([kind, name, version]);
}
