import type { Evaluate } from "../../engine/kind.ts";
import { executorKind } from "../../engine/kinds/queued.ts";
import { about, either, matching, STRING, settings } from "../../expressions/shapes.ts";
import { SQL_URL, SQL_URL_RULE } from "../../tasks/sql/url.ts";
import type { Field } from "../read/field.ts";
import { combine, fixedCode, isTemplated } from "../values/values.ts";
import { LIST, listIn } from "./each.ts";
import type { Verb } from "./verb.ts";

const VARIABLE = matching(
  /^(?!BATON_(?!SQL_))[A-Za-z_]\w*$/,
  "the name of a variable, such as BATON_SQL_ORDERS, and not one of Baton's own settings",
);

export const sql: Verb = {
  takesSecrets: true,
  shape: () =>
    about(
      "Runs one statement on PostgreSQL, MySQL, MariaDB or SQLite.",
      settings(
        {
          url: about(
            "The database's URL, or {env: NAME} for the server's variable that holds it.",
            either('a URL, or a map with "env"', STRING, settings({ env: VARIABLE })),
          ),
          query: about("One statement. It cannot hold ${{ }}.", STRING),
        },
        { params: about("The values of $1, $2 on PostgreSQL, and of each ? elsewhere.", LIST) },
      ),
    ),
  compile(setting, { values, folder, flowFiles, release }) {
    const [url, query, params] = ["url", "query", "params"].map((key) => setting.get(key));
    const variable = url?.get("env");
    if (url?.form === "scalar" && !isTemplated(url) && !SQL_URL.test(url.text))
      url.report("value.invalid", `This must ${SQL_URL_RULE}. For a URL in a variable, write { env: NAME }.`);
    const input = combine({
      url: url && !variable ? values.text(url) : undefined,
      variable: variable && (() => variable.text),
      folder: folder === undefined ? undefined : () => folder,
      flowFiles,
      release,
      query: query && fixedQuery(query, /^postgres/i.test(url?.text ?? "")),
      params: params && listIn(params, "params", values),
    });
    return { kind: executorKind("sql", input) };
  },
};

function fixedQuery(query: Field, isPostgres: boolean): Evaluate<string> {
  if (query.text.trim() === "") query.report("value.invalid", "The query is empty.");
  return fixedCode(query, "sql.templated", (expression = "...") => {
    const mark = isPostgres ? "$1 here" : "? here ($1 on PostgreSQL)";
    return `A query cannot hold \${{ }}, since the database would run the value. Add params: ["\${{ ${expression} }}"] and write ${mark}.`;
  });
}
