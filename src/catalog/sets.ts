import { digestOf } from "../runtime/digest.ts";
import type { Catalog, CatalogEditor } from "./catalog.ts";

const MEMBER = "set-member";

/** A definition with all its versions. `kind` is as people call it: `flow`, for one. */
export interface Named {
  kind: string;
  name: string;
}

/** A definition is in the set that last deployed it, until it is deleted. */
export interface Member extends Named {
  set: string;
  /** The name of the file that it was deployed from. */
  file: string;
}

function slotOf({ kind, name }: Named): string {
  return digestOf([kind, name]);
}

export function membersOf(catalog: Catalog, set: string): Member[] {
  const members = catalog.readAll<Member>(MEMBER).filter((member) => member.set === set);
  return members.sort((a, b) => a.name.localeCompare(b.name, "en"));
}

/** Gives the other set that it has thereby left, if any. */
export function joinSet(catalog: Catalog, editor: CatalogEditor, member: Member): string | undefined {
  const before = catalog.read<Member>(MEMBER, slotOf(member));
  if (before?.set !== member.set || before.file !== member.file) editor.set(MEMBER, slotOf(member), member);
  return before?.set === member.set ? undefined : before?.set;
}

export function leaveSet(catalog: Catalog, editor: CatalogEditor, named: Named): void {
  if (catalog.get(MEMBER, slotOf(named))) editor.unset(MEMBER, slotOf(named));
}
