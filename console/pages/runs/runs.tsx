import { RefreshCw, X } from "lucide-react";
import { type ReactElement, useMemo, useState } from "react";
import { Link, useLocation } from "wouter";
import type { RunSummary } from "../../../src/service/runs/run-json.ts";
import { call, path, type Query, withQuery } from "../../api/client.ts";
import { queryClient, useGet } from "../../api/queries.ts";
import { useMay } from "../../api/session.ts";
import { useAddressQuery } from "../../ui/address.ts";
import { Empty, Loaded } from "../../ui/feedback.tsx";
import { Card, Page, Tabs } from "../../ui/page.tsx";
import { Pager } from "../../ui/pager.tsx";
import { runHref } from "../../ui/run-link.tsx";
import { Total } from "../../ui/total.tsx";
import { BulkBar, ChoosableRuns } from "./choosable-runs.tsx";
import { type Filter, Filters, filterOf } from "./filters.tsx";
import { type Asked, CHANGES, ChangeButton, MatchingDialog } from "./matching.tsx";
import { RunTable } from "./run-table.tsx";
import "./runs.css";

const STATUSES = ["", "running", "paused", "canceling", "failed", "succeeded", "canceled"];
const PAGE_SIZE = 50;
const PAGE_SIZES = [PAGE_SIZE, 200, 500];
const WHOLE_ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const FLOW_AND_KEY = /^[^/]+\/./;

/** An order's id may look just like a run's, and a file's path like FLOW/KEY. */
async function namesRun(text: string): Promise<boolean> {
  return (
    (WHOLE_ID.test(text) || FLOW_AND_KEY.test(text)) &&
    call("GET", path`/v1/runs/${text}/source`).then(
      () => true,
      () => false,
    )
  );
}

function readAgain(): void {
  void queryClient.invalidateQueries();
}

export default function Runs(): ReactElement {
  const [query, [, navigate]] = [useAddressQuery(), useLocation()];
  const filter = useMemo(() => filterOf(query), [query]);
  const limit = query.get("limit") ?? "";
  const hrefOf = (changes: Query): string => withQuery("/runs", { ...filter, limit, ...changes });
  const isFiltered = Object.values(filter).flat().some(Boolean);
  async function find(next: Filter): Promise<void> {
    if (await namesRun(next.text)) navigate(runHref(next.text));
    else if (hrefOf(next) === withQuery("/runs", { ...filter, limit, before: query.get("before") ?? "" })) readAgain();
    else navigate(hrefOf(next));
  }
  const clear = (
    <Link className="button quiet" href="/runs">
      <X aria-hidden /> Clear the filters
    </Link>
  );
  return (
    <Page title="Runs" actions={isFiltered && clear}>
      <Filters filter={filter} onApply={find} />
      <Tabs
        label="Status"
        tabs={STATUSES.map((status) => ({
          href: hrefOf({ status, ...(status !== "failed" && { acknowledged: "" }) }),
          label: status.replace(/^./, (letter) => letter.toUpperCase()) || "All",
          isCurrent: status === filter.status,
        }))}
      />
      <Results
        key={String(query)}
        filter={filter}
        isFiltered={isFiltered}
        before={query.get("before") ?? ""}
        limit={Number(limit) || PAGE_SIZE}
        hrefOf={hrefOf}
      />
    </Page>
  );
}

interface ResultsProps {
  filter: Filter;
  isFiltered: boolean;
  before: string;
  limit: number;
  hrefOf(changes: Query): string;
}

function Results({ filter, isFiltered, before, limit, hrefOf }: ResultsProps): ReactElement {
  const [[, navigate], mayOperate] = [useLocation(), useMay()("operate")];
  const [chosen, setChosen] = useState<ReadonlySet<string>>(new Set());
  const [asked, setAsked] = useState<Asked>();
  const status = filter.acknowledged ? "failed" : filter.status;
  // These read every run that the other filters leave, which is too much to repeat unasked.
  const isSearch = [filter.text, filter.trigger, filter.until, filter.endedUntil, ...filter.input].some(Boolean);
  // New runs would push the chosen ones off the page.
  const isLive = !isSearch && chosen.size === 0;
  const list = useGet<RunSummary[]>(withQuery("/v1/runs", { ...filter, before, limit }), isLive ? undefined : false);
  const runs = list.data ?? [];
  const [last, isFull] = [runs.at(-1)?.id, runs.length >= limit];
  // A page of large runs ends early, so a short one may not be the last.
  const beyond = useGet<RunSummary[]>(
    last && !isFull ? withQuery("/v1/runs", { ...filter, before: last, limit: 1 }) : undefined,
    false,
  );
  const hasOlder = isFull || Boolean(beyond.data?.length);

  function body(): ReactElement {
    if (runs.length > 0)
      return mayOperate ? <ChoosableRuns runs={runs} chosen={chosen} onChoose={setChosen} /> : <RunTable runs={runs} />;
    if (before) return <Empty title="There are no older runs" />;
    if (isFiltered) return <Empty title="No run matches">A flow's or trigger's name must be given in full.</Empty>;
    return (
      <Empty title="Nothing has run yet">
        Start one of the <Link href="/flows">flows</Link>, and its run shows here.
      </Empty>
    );
  }

  return (
    <>
      {mayOperate && isFiltered && runs.length > 0 && (
        <div className="row matching-bar">
          <span className="muted">All that match, on every page</span>
          {Object.values(CHANGES)
            .filter(({ fits }) => !status || fits.includes(status))
            .map((change) => (
              <ChangeButton key={change.verb} change={change} filter={filter} onAsk={setAsked} />
            ))}
        </div>
      )}
      {asked && <MatchingDialog {...asked} onClose={() => setAsked(undefined)} />}
      {mayOperate && (runs.length > 0 || chosen.size > 0) && (
        <BulkBar runs={runs.filter(({ id }) => chosen.has(id))} onDone={() => setChosen(new Set())} />
      )}
      <Card isFlush>
        <Loaded query={list}>{body}</Loaded>
      </Card>
      {(runs.length > 0 || before) && (
        <Pager
          back={before !== "" && { label: "Newest", href: hrefOf({}) }}
          onward={hasOlder && { label: "Older", href: hrefOf({ before: last }) }}
        >
          <Total
            shown={runs.length}
            url={hasOlder || before ? withQuery("/v1/runs/count", filter) : undefined}
            isLive={isLive}
            nouns={["run", "runs"]}
          />
          {!isLive && (
            <button type="button" className="quiet" disabled={list.isFetching} onClick={readAgain}>
              <RefreshCw aria-hidden /> Refresh
            </button>
          )}
          <select
            aria-label="Runs on a page"
            value={limit}
            onChange={({ target }) => navigate(hrefOf({ before, limit: target.value }))}
          >
            {[...new Set([...PAGE_SIZES, limit])].map((size) => (
              <option key={size} value={size}>
                {size} a page
              </option>
            ))}
          </select>
        </Pager>
      )}
    </>
  );
}
