import { TEMPLATE_START } from "../../expressions/template.ts";
import { type Guard, HOST_USES } from "../../tasks/guard.ts";
import { endpointOf } from "../../tasks/llm/endpoint.ts";
import { databaseRefusal } from "../../tasks/sql/guarded-url.ts";
import { SQL_URL } from "../../tasks/sql/url.ts";
import { writtenUrlRefusal } from "../../triggers/secret-url.ts";
import { KINDS } from "../../triggers/table.ts";
import type { Body, FlowGraph } from "../model.ts";
import type { Field } from "../read/field.ts";

/** Reports what the guard is sure to refuse when the flow runs. What an expression gives is known only then. */
export function reportHostUses(root: Field, graph: FlowGraph, guard: Guard): void {
  function report(field: Field | undefined, refusal: string | undefined): void {
    if (refusal) field?.report("namespace.host", refusal);
  }
  function refuse(field: Field | undefined, use: keyof typeof HOST_USES): void {
    report(field, guard.refusal(HOST_USES[use]));
  }
  function checkHttp(url: Field | undefined): void {
    report(url, guard.urlRefusal(url?.text ?? ""));
  }
  function checkModel(url: Field | undefined): void {
    if (url) report(url, guard.urlRefusal(endpointOf(url.text, "chat/completions") ?? url.text));
  }
  function checkSql(url: Field | undefined): void {
    refuse(url?.get("env"), "variable");
    // A password changes nothing here.
    const text = url?.text.replace(/:\$\{\{[^}]*\}\}@/, "@") ?? "";
    if (!SQL_URL.test(text) || (text.includes(TEMPLATE_START) && !/^sqlite/i.test(text))) return;
    report(url, databaseRefusal(text, guard));
  }
  function checkUrl(url: Field | undefined): void {
    report(url, writtenUrlRefusal(url?.text ?? "", guard));
  }
  function checkTasks(body: Pick<Body, "tasks"> | undefined): void {
    for (const { field, body: inside, cleanup, undo, groupAgent } of body?.tasks.values() ?? []) {
      if (!field.get("agent") && !groupAgent) refuse(field.get("run"), "command");
      for (const [, side] of field.get("copy")?.pairs() ?? []) if (!side.get("agent")) refuse(side, "copy");
      checkHttp(field.get("http")?.main("url"));
      checkModel(field.get("llm")?.get("url"));
      checkSql(field.get("sql")?.get("url"));
      checkHttp(field.get("mcp")?.get("url"));
      checkUrl(field.get("publish")?.get("url"));
      refuse(field.get("mail")?.get("from"), "sender");
      checkTasks(inside);
      checkTasks(cleanup);
      checkTasks(undo);
    }
  }
  checkTasks(graph);
  checkTasks(graph.cleanup);
  for (const [, trigger] of root.get("triggers")?.pairs() ?? []) {
    if (!trigger.get("file")?.get("agent")) refuse(trigger.get("file"), "watch");
    for (const url of Object.keys(KINDS).flatMap((kind) => trigger.get(kind)?.get("url") ?? [])) checkUrl(url);
  }
  for (const [, alert] of root.get("alerts")?.pairs() ?? []) checkHttp(alert.get("webhook"));
}
