import { Boxes } from "lucide-react";
import type { ReactElement } from "react";
import { Link } from "wouter";
import { consoleBase, DEFAULT_NAMESPACE } from "../src/engine/namespace.ts";
import { NAMESPACE } from "./api/namespace.ts";
import { useAdministersServer, useNamespaces } from "./api/session.ts";

/** Only for someone who can use several namespaces. It keeps the section, since a run or flow would not be there. */
export function Switcher({ section }: { section: string }): ReactElement | null {
  const { data: namespaces = [] } = useNamespaces();
  const mayManage = useAdministersServer();
  if (namespaces.length < 2) return null;
  return (
    <div className="switcher">
      <select
        aria-label="Namespace"
        value={NAMESPACE ?? DEFAULT_NAMESPACE}
        onChange={({ target }) => location.assign(consoleBase(target.value) + section)}
      >
        {namespaces.map(({ name }) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      {mayManage && (
        <Link className="button quiet" href="/namespaces" aria-label="Manage namespaces" title="Manage namespaces">
          <Boxes aria-hidden />
        </Link>
      )}
    </div>
  );
}
