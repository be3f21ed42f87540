import type { ReactElement } from "react";
import { Link } from "wouter";
import { parseAttemptId } from "../../src/engine/ids.ts";
import { path, type Query, withQuery } from "../api/client.ts";

export function runHref(id: string, view: Query = {}): string {
  return withQuery(path`/runs/${id}`, view);
}

export function attemptHref(id: string): string {
  const { run = "", attempt } = parseAttemptId(id) ?? {};
  return runHref(run, { attempt: attempt?.toString() });
}

/** Ids that are close in time begin alike. */
export function shortId(id: string): string {
  return id.slice(-8);
}

export function RunLink({ id }: { id: string }): ReactElement {
  return (
    <Link className="mono" href={runHref(id)} title={id}>
      {shortId(id)}
    </Link>
  );
}
