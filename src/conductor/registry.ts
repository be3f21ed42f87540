import { authorise, demandReach, type Principal } from "../access/principal.ts";
import type { Catalog, CatalogEditor } from "../catalog/catalog.ts";
import { leaveSet } from "../catalog/sets.ts";
import type { Draft, Submissions } from "../catalog/submissions.ts";
import { parseJson, stringifyJson } from "../expressions/json.ts";
import { isLongJson } from "../expressions/read-json.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { Needs } from "../service/needs.ts";
import type { AuditEntry } from "../store/audit.ts";
import type { CatalogEntry } from "../store/reader.ts";

/** Without what saving sets. */
function contentOf(item: object | undefined): object {
  const unset = undefined;
  return { ...item, createTime: unset, updateTime: unset, createdBy: unset, updatedBy: unset, hasKey: unset };
}

export function textOf(item: object | undefined): string {
  return item ? `${stringifyJson(contentOf(item), 2)}\n` : "";
}

/** One kind of thing that Conductor's clients register, kept in the catalog as JSON. */
export class Registry<T extends { name: string; version?: number }> {
  private readonly catalog: Catalog;
  private readonly submissions: Submissions;
  readonly kind: string;
  /** Is told of each item that is stored or deleted, inside that transaction. */
  onChange?: (editor: CatalogEditor, name: string, item: T | undefined) => void;
  private readonly ignoresFlows: boolean;
  private readonly parsed = new WeakMap<CatalogEntry, T>();

  constructor(
    { catalog, submissions }: Pick<Needs, "catalog" | "submissions">,
    private readonly noun: string,
  ) {
    this.catalog = catalog;
    this.submissions = submissions;
    this.kind = `conductor-${noun}`;
    this.ignoresFlows = noun !== "workflow";
    const itemOf = ({ body }: Draft): T => parseJson(body) as unknown as T;
    submissions.kinds.set(noun, {
      ignoresFlows: this.ignoresFlows,
      enact: (editor, draft) => this.put(editor, itemOf(draft)),
      texts: async (draft) => ({
        current: textOf(this.get(draft.name, draft.version) ?? this.get(draft.name)),
        submitted: textOf(itemOf(draft)),
      }),
    });
  }

  /** The latest version unless one is given. The same object comes back until it is replaced, so do not change it. */
  get(name: string, version?: number): T | undefined {
    const entry = this.catalog.get(this.kind, name, version);
    return entry && this.read(entry);
  }

  versions(name: string): T[] {
    return this.catalog.versions(this.kind, name).map((entry) => this.read(entry));
  }

  /** Sorted. */
  names(): string[] {
    return this.catalog.names(this.kind);
  }

  /** Every version, by name. */
  all(): T[] {
    return this.names().flatMap((name) => this.versions(name));
  }

  /** Of the texts of all versions. */
  length(): number {
    const entries = this.names().flatMap((name) => this.catalog.versions(this.kind, name));
    return entries.reduce((sum, { body }) => sum + body.length, 0);
  }

  put(editor: CatalogEditor, item: T): void {
    const entry = { ...this.keyOf(item), body: stringifyJson(item) };
    if (isLongJson(entry.body)) this.parsed.set(entry, item);
    editor.put(entry);
    this.onChange?.(editor, item.name, item);
  }

  /** Gives its submission, if it has to wait for approval. Workers register the same again at each start, which needs none. */
  save(editor: CatalogEditor, item: T, caller: Principal): string | undefined {
    this.demandAuthor(caller, item);
    const { name: by, hasKey } = caller;
    const { name, version } = item;
    const isChange = stringifyJson(contentOf(item)) !== stringifyJson(contentOf(this.get(name, version)));
    if (isChange && this.submissions.isRequired) {
      // An author could otherwise submit as nobody, and approve as themselves.
      if (!hasKey)
        throw new Refusal("unauthorized", "This server runs only approved definitions, so saving one needs a key.");
      return this.submissions.submit(editor, { kind: this.noun, name, version, body: stringifyJson(item) }, by);
    }
    this.put(editor, item);
    if (isChange) editor.audit(this.auditEntryOf("save", item, by));
    return undefined;
  }

  delete(editor: CatalogEditor, item: T, caller: Principal): void {
    this.demandAuthor(caller, item);
    editor.delete(this.keyOf(item));
    this.onChange?.(editor, item.name, undefined);
    editor.audit(this.auditEntryOf("delete", item, caller.name));
    if (this.versions(item.name).length === 1) leaveSet(this.catalog, editor, { kind: this.noun, name: item.name });
  }

  deleteAll(editor: CatalogEditor, name: string, caller: Principal): void {
    for (const item of this.versions(name)) this.delete(editor, item, caller);
    leaveSet(this.catalog, editor, { kind: this.noun, name });
  }

  private demandAuthor(caller: Principal, { name }: T): void {
    authorise(caller, { needs: "define", ignoresFlows: this.ignoresFlows });
    demandReach(caller, "flows", name);
  }

  private auditEntryOf(verb: string, { name, version }: T, by: string): AuditEntry {
    const detail = version === undefined ? undefined : `Version ${version}`;
    return { by, action: `${this.noun}.${verb}`, target: name, detail };
  }

  private keyOf({ name, version = 0 }: T): Omit<CatalogEntry, "body"> {
    return { kind: this.kind, name, version };
  }

  private read(entry: CatalogEntry): T {
    const item = this.parsed.get(entry) ?? (parseJson(entry.body) as unknown as T);
    this.parsed.set(entry, item);
    return item;
  }
}
