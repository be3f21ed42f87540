// The parts that serve every namespace know a queue, lock or other name by its full name, which says whose it is.
import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";

/** No namespace's name has it. */
const MARK = "\0";

/** A name in `default` is its own full name, unless it could pass for another namespace's. */
export function fullName(namespace: string | undefined = DEFAULT_NAMESPACE, name: string): string {
  return namespace === DEFAULT_NAMESPACE && !name.startsWith(MARK) ? name : MARK + namespace + MARK + name;
}

export function splitName(full: string): [namespace: string, name: string] {
  if (!full.startsWith(MARK)) return [DEFAULT_NAMESPACE, full];
  const end = full.indexOf(MARK, 1);
  return [full.slice(1, end), full.slice(end + 1)];
}

export function namespaceOf(full: string): string {
  return splitName(full)[0];
}

/** Whether a view shows what is in a namespace. A view without one is the server's, and shows everything. */
export function shows(view: string | undefined, namespace: string = DEFAULT_NAMESPACE): boolean {
  return view === undefined || view === namespace;
}

/** Records leave out the namespace `default`, as those of release 0.1.0 do. */
export function unlessDefault(namespace: string | undefined): string | undefined {
  return namespace === DEFAULT_NAMESPACE ? undefined : namespace;
}
