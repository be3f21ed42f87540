import type { UseQueryResult } from "@tanstack/react-query";
import { TriangleAlert } from "lucide-react";
import type { ReactElement, ReactNode } from "react";
import { ApiError } from "../api/client.ts";

export function Waiting(): ReactElement {
  return (
    <p className="waiting" aria-busy="true">
      Loading…
    </p>
  );
}

/** Says what would be here, and how to get some. */
export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactElement {
  return (
    <div className="empty">
      <p className="empty-title">{title}</p>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Problem({ error }: { error: Error | null | undefined }): ReactNode {
  return (
    error && (
      <p className="notice bad" role="alert">
        <TriangleAlert aria-hidden />
        <span>{error.message}</span>
      </p>
    )
  );
}

/** What was last read stays in view while the server is away, which the shell says. */
export function Loaded<T>({ query, children }: { query: UseQueryResult<T>; children(data: T): ReactNode }): ReactNode {
  const { data, error } = query;
  if (data !== undefined && (!error || (error instanceof ApiError && error.isPassing))) return children(data);
  return error ? <Problem error={error} /> : <Waiting />;
}
