import { ChevronLeft, ChevronRight } from "lucide-react";
import type { ReactElement, ReactNode } from "react";
import { Link } from "wouter";
import type { Row } from "../../../src/service/runs/picture/shape.ts";
import { Status } from "../../ui/status.tsx";
import { countStatuses, statusOf } from "./picture.ts";
import { useView } from "./view.ts";

const PAGE_SIZE = 50;

/** Counts attempts by status, and shows a page of those that the URL asks for. */
export function PagedRows({ rows, children }: { rows: Row[]; children(page: Row[]): ReactNode }): ReactElement {
  const { view, hrefOf, show } = useView();
  const counts = [...countStatuses(rows)];
  const kept = view.status ? rows.filter((row) => statusOf(row) === view.status) : rows;
  const pages = Math.max(1, Math.ceil(kept.length / PAGE_SIZE));
  const page = Math.min(pages, Math.max(1, Math.floor(Number(view.page)) || 1));
  const turn = (to: number, label: string, icon: ReactNode): ReactElement => (
    <button
      type="button"
      className="small"
      aria-label={label}
      disabled={to < 1 || to > pages}
      onClick={() => show({ page: String(to) })}
    >
      {icon}
    </button>
  );
  return (
    <div className="paged">
      <div className="row paged-head">
        <nav className="row filters" aria-label="By status">
          <Link replace href={hrefOf({ status: undefined, page: undefined })} aria-current={!view.status}>
            All {rows.length.toLocaleString("en")}
          </Link>
          {counts.map(([status, count]) => (
            <Link key={status} replace href={hrefOf({ status, page: undefined })} aria-current={view.status === status}>
              <Status status={status} count={count} />
            </Link>
          ))}
        </nav>
        {pages > 1 && (
          <div className="row">
            {turn(page - 1, "Previous page", <ChevronLeft aria-hidden />)}
            <input
              type="number"
              aria-label="Page"
              min={1}
              max={pages}
              value={page}
              onFocus={({ target }) => target.select()}
              onChange={({ target }) => show({ page: target.value })}
            />
            <span className="muted">of {pages.toLocaleString("en")}</span>
            {turn(page + 1, "Next page", <ChevronRight aria-hidden />)}
          </div>
        )}
      </div>
      {kept.length > 0 ? (
        children(kept.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE))
      ) : (
        <p className="muted none">No attempt has this status now.</p>
      )}
    </div>
  );
}
