// Replies that list runs or tasks. Each can be megabytes, so they are read and sent one at a time.

import type { Caller } from "../../engine/run.ts";
import { groupBy } from "../../expressions/group-by.ts";
import { stringifyJson } from "../../expressions/json.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { visibleTo } from "../../service/runs/find.ts";
import type { Condition, Found, Page } from "../../store/search.ts";
import { CONDUCTOR } from "../rows/extra.ts";
import { isRow } from "../rows/rows.ts";
import { all, among } from "../search/fields.ts";
import type { TaskView } from "../views/task.ts";
import type { ApiCall, Pieces } from "./call.ts";
import { shownTask } from "./lookup.ts";

export const MAX_PAGE_SIZE = 5000;
const READ_AHEAD_CHARACTERS = 16 * 1024 * 1024;

/** Narrows conditions to the Conductor runs that the caller may see. */
export function listable(call: ApiCall, ...conditions: Condition[]): Condition {
  return all(among("run.dialect", CONDUCTOR), visibleTo(call.principal), ...conditions);
}

export function pageOf(call: ApiCall, sizeName: string, defaultSize: number): Required<Omit<Page, "order">> {
  const [offset, limit] = [call.integer("start") ?? 0, call.integer(sizeName) ?? defaultSize];
  if (offset < 0 || limit < 0) throw new Refusal("invalid", `The parameters start and ${sizeName} cannot be negative`);
  return { offset, limit };
}

export async function* jsonList(items: Pieces): Pieces {
  let separator = "[";
  for await (const item of items) {
    yield separator + item;
    separator = ",";
  }
  yield separator === "[" ? "[]" : "]";
}

export async function* searchResult({ total }: Found<unknown>, items: Pieces): Pieces {
  yield `{"totalHits":${total},"results":`;
  yield* jsonList(items);
  yield "}";
}

/** Passes over a run that was removed after it was found. */
export async function* eachWorkflow(call: ApiCall, ids: string[], view: (live: RunSnapshot) => object): Pieces {
  for (const id of ids) {
    const text = await call.needs.runs.readRun(id, (live) => stringifyJson(view(live)));
    if (text) yield text;
  }
}

/** Reading a run costs as much as all its tasks, so its later hits are made along with the first, while there is room. */
export async function* eachTask(call: ApiCall, hits: Caller[], view: (task: TaskView) => object): Pieces {
  const groups = groupBy(hits, ({ run }) => run);
  const made = new Map<Caller, string>();
  let heldCharacters = 0;

  function make(live: RunSnapshot, first: Caller): void {
    const group = groups.get(first.run) ?? [];
    for (const hit of group.slice(group.indexOf(first))) {
      if (hit !== first && heldCharacters > READ_AHEAD_CHARACTERS) return;
      const attempt = live.run.attempt(hit.attempt);
      const text = attempt && isRow(attempt) ? stringifyJson(view(shownTask(live, attempt))) : "";
      heldCharacters += text.length - (made.get(hit)?.length ?? 0);
      made.set(hit, text);
    }
  }

  for (const hit of hits) {
    if (!made.has(hit)) await call.needs.runs.readRun(hit.run, (live) => make(live, hit));
    const text = made.get(hit) ?? "";
    made.delete(hit);
    heldCharacters -= text.length;
    if (text) yield text;
  }
}
