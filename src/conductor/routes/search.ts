import { Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import type { Condition, Page } from "../../store/search.ts";
import { among, readSort, type Subject, TASKS, WORKFLOWS } from "../search/fields.ts";
import { readFreeText } from "../search/free-text.ts";
import { readQuery } from "../search/query.ts";
import { taskSummary, workflowSummary } from "../views/summaries.ts";
import type { TaskView } from "../views/task.ts";
import type { ApiCall, Handler, Routes } from "./call.ts";
import { eachTask, eachWorkflow, listable, MAX_PAGE_SIZE, pageOf, searchResult } from "./listing.ts";
import { viewOf } from "./lookup.ts";

/** A task that failed its run before it had an input leaves no row. */
const HAS_ROW: Condition = { is: "not", of: { is: "unset", field: "attempt.shownStatus" } };

function readSearch(call: ApiCall, subject: Subject, ...more: Condition[]): [Condition, Page] {
  const page = pageOf(call, "size", 100);
  if (page.limit > MAX_PAGE_SIZE)
    throw new Refusal("invalid", `Cannot return more than ${MAX_PAGE_SIZE} results. Please use pagination.`);
  const query = readQuery(subject, call.text("query") ?? "");
  const freeText = readFreeText(subject, call.text("freeText") ?? "");
  const sort = call.list("sort").flatMap((entries) => entries.split("|"));
  return [listable(call, ...more, query, freeText), { ...page, order: readSort(subject, sort) }];
}

function workflows(view: (live: RunSnapshot) => object): Handler {
  return async (call) => {
    const classifiers = call.list("classifier");
    const filters: Condition[] = classifiers.length > 0 ? [among("run.category", ...classifiers)] : [];
    if (call.flag("topLevelOnly", false)) filters.push({ is: "unset", field: "run.parent" });
    const found = await call.needs.store.search.runs(...readSearch(call, WORKFLOWS, ...filters));
    return searchResult(found, eachWorkflow(call, found.hits, view));
  };
}

function workflowsByTasks(view: (live: RunSnapshot) => object): Handler {
  return async (call) => {
    const found = await call.needs.store.search.runsOfAttempts(...readSearch(call, TASKS, HAS_ROW));
    return searchResult(found, eachWorkflow(call, found.hits, view));
  };
}

function tasks(view: (task: TaskView) => object): Handler {
  return async (call) => {
    const found = await call.needs.store.search.attempts(...readSearch(call, TASKS, HAS_ROW));
    return searchResult(found, eachTask(call, found.hits, view));
  };
}

const whole = (live: RunSnapshot): object => viewOf(live, false);
const summary = (live: RunSnapshot): object => workflowSummary(viewOf(live, false));

export const SEARCH_ROUTES: Routes = {
  "GET /workflow/search": workflows(summary),
  "GET /workflow/search-v2": workflows(whole),
  "GET /workflow/search-by-tasks": workflowsByTasks(summary),
  "GET /workflow/search-by-tasks-v2": workflowsByTasks(whole),
  "GET /tasks/search": tasks(taskSummary),
  "GET /tasks/search-v2": tasks((task) => task),
};
