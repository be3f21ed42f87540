import { Search, SlidersHorizontal } from "lucide-react";
import { type ReactElement, useId, useState } from "react";
import type { DefinitionPage } from "../../../src/service/definitions/definitions.ts";
import { withQuery } from "../../api/client.ts";
import { useGet } from "../../api/queries.ts";
import { Field, submitted } from "../../ui/form.tsx";
import { YAML } from "../flows/links.ts";

const TIMES = { since: "Started from", until: "Started before", endedSince: "Ended from", endedUntil: "Ended before" };
const TIME_NAMES = Object.keys(TIMES) as (keyof typeof TIMES)[];

/** As `GET /v1/runs` names them. What is unset is empty. */
export type Filter = Record<
  "text" | "flow" | "dialect" | "status" | "trigger" | "acknowledged" | keyof typeof TIMES,
  string
> & {
  input: string[];
  label: string[];
};

export function filterOf(query: URLSearchParams): Filter {
  const get = (name: string): string => query.get(name) ?? "";
  return {
    text: get("text"),
    flow: get("flow"),
    dialect: get("dialect"),
    status: get("status"),
    trigger: get("trigger"),
    acknowledged: get("acknowledged"),
    since: get("since"),
    until: get("until"),
    endedSince: get("endedSince"),
    endedUntil: get("endedUntil"),
    input: query.getAll("input"),
    label: query.getAll("label"),
  };
}

/** What a datetime-local field shows for a time. */
function localTime(at: string): string {
  const time = new Date(at);
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 16) ?? "";
}

export function Filters({ filter, onApply }: { filter: Filter; onApply(filter: Filter): void }): ReactElement {
  const hasMore = [
    filter.dialect,
    filter.trigger,
    ...TIME_NAMES.map((name) => filter[name]),
    ...filter.input,
    ...filter.label,
    filter.acknowledged,
  ].some(Boolean);
  const [[basis, draft], setDraft] = useState([filter, filter]);
  const [isOpen, setOpen] = useState(hasMore);
  // Mounting the form anew for each address would drop the focus.
  if (basis !== filter) {
    setDraft([filter, filter]);
    setOpen(isOpen || hasMore);
  }
  const id = useId();
  const names = useGet<DefinitionPage>(withQuery("/v1/definitions", { text: draft.flow, limit: 20 }), false);
  const change = (changes: Partial<Filter>): void => setDraft([basis, { ...draft, ...changes }]);

  return (
    <search>
      <form className="run-filters" onSubmit={submitted(() => onApply({ ...draft, text: draft.text.trim() }))}>
        <div className="row">
          <input
            type="search"
            aria-label="Search"
            placeholder="Text, name=value, flow/key, a correlation id or a run's id"
            value={draft.text}
            onChange={({ target }) => change({ text: target.value })}
          />
          <input
            aria-label="Flow"
            placeholder="Any flow"
            list={id}
            value={draft.flow}
            onChange={({ target }) => change({ flow: target.value })}
          />
          <datalist id={id}>
            {names.data?.definitions.map(({ dialect, name }) => (
              <option key={`${dialect} ${name}`} value={name} />
            ))}
          </datalist>
          <button type="button" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
            <SlidersHorizontal aria-hidden /> More
          </button>
          <button type="submit" className="primary">
            <Search aria-hidden /> Find
          </button>
        </div>
        {isOpen && (
          <div className="run-filters-more">
            <Field label="Kind">
              <select value={draft.dialect} onChange={({ target }) => change({ dialect: target.value })}>
                <option value="">Any</option>
                <option value={YAML}>YAML flow</option>
                <option value="conductor">Conductor workflow</option>
              </select>
            </Field>
            <Field label="Trigger">
              <input value={draft.trigger} onChange={({ target }) => change({ trigger: target.value })} />
            </Field>
            <Field label="Failures">
              <select value={draft.acknowledged} onChange={({ target }) => change({ acknowledged: target.value })}>
                <option value="">Any run</option>
                <option value="false">Not acknowledged</option>
                <option value="true">Acknowledged</option>
              </select>
            </Field>
            {TIME_NAMES.map((name) => (
              <Field key={name} label={TIMES[name]}>
                <input
                  type="datetime-local"
                  value={localTime(draft[name])}
                  onChange={({ target }) => change({ [name]: new Date(target.value).toJSON() ?? "" })}
                />
              </Field>
            ))}
            <Pairs noun="Input" pairs={draft.input} onChange={(input) => change({ input })} />
            <Pairs noun="Label" pairs={draft.label} onChange={(label) => change({ label })} />
          </div>
        )}
      </form>
    </search>
  );
}

interface PairsProps {
  noun: string;
  pairs: string[];
  onChange(pairs: string[]): void;
}

/** A field for each name=value, and an empty one for the next. */
function Pairs({ noun, pairs, onChange }: PairsProps): ReactElement[] {
  const shown = pairs.at(-1) === "" ? pairs : [...pairs, ""];
  return [...shown.entries()].map(([at, pair]) => (
    <Field key={at} label={at === 0 ? noun : `And ${noun.toLowerCase()}`}>
      <input
        placeholder="name=value"
        pattern="[^=]+=.*"
        title="name=value"
        value={pair}
        onChange={({ target }) => onChange(shown.with(at, target.value))}
      />
    </Field>
  ));
}
