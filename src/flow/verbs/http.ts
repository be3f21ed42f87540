import type { Evaluate } from "../../engine/kind.ts";
import { executorKind } from "../../engine/kinds/queued.ts";
import type { Json } from "../../expressions/json.ts";
import { ANYTHING, about, aloneOrInMap, mapOf, STRING } from "../../expressions/shapes.ts";
import { FORM_TYPE } from "../../tasks/http/form.ts";
import type { Field } from "../read/field.ts";
import { checkPath, checkReference, REFERENCE } from "../values/file-settings.ts";
import { executorFor } from "../values/fired.ts";
import { combine, eachItem, eachValue, isTemplated, type Values } from "../values/values.ts";
import type { Verb } from "./verb.ts";

export const http: Verb = {
  takesSecrets: true,
  shape: () =>
    about(
      "Sends a request. A status other than 2xx fails.",
      aloneOrInMap(
        "a URL",
        STRING,
        { url: "An http or https URL." },
        {
          method: about("Default: GET, or POST if there is a body or file.", STRING),
          headers: about("Request headers, by name.", mapOf(ANYTHING)),
          query: about("Parameters to encode and add to the URL.", mapOf(ANYTHING)),
          body: about(
            "Text is sent as it is, a map under a form's content type as a form, and anything else as JSON.",
            ANYTHING,
          ),
          file: about("The reference of a file to send as the body.", REFERENCE),
          save_as: about("Keeps the reply's body as a file, under this path in the task's files.", STRING),
        },
      ),
    ),
  compile(setting, { values }, task) {
    const [method, headers, query, body] = ["method", "headers", "query", "body"].map((key) => setting.get(key));
    const url = setting.main("url");
    checkUrl(url);
    const [file, saveAs] = [setting.get("file"), setting.get("save_as")];
    if (body) file?.report("value.invalid", 'A request sends "body" or "file", not both.');
    const isForm =
      body?.form === "map" &&
      headers?.pairs().some(([name, { text }]) => /^content-type$/i.test(name) && FORM_TYPE.test(text));
    const input = combine({
      url: values.text(url),
      method: method && values.parsed(method, readMethod, () => "a method such as GET or POST"),
      headers: headers && eachValue(headers, (field) => repeatable(field, values)),
      query: query && eachValue(query, (field) => repeatable(field, values)),
      // A form has only text, so 007 goes as it was typed.
      body: body && (isForm ? eachValue(body, (field) => repeatable(field, values)) : values.json(body)),
      file: file && values.json(checkReference(file)),
      saveAs: saveAs && values.text(checkPath(saveAs)),
      hasTimeout: task.get("timeout") && (() => true),
    });
    return { kind: executorKind(({ head }) => executorFor("http", head), input) };
  },
};

/** A URL that is worked out in the run is left to the executor, so that a bad one fails only its task. */
export function checkUrl(url: Field): void {
  if (!isTemplated(url) && !(/^https?:\/\//i.test(url.text) && URL.canParse(url.text)))
    url.report("value.invalid", "This must be a URL that starts with http:// or https://.");
}

/** A list stays one, since it repeats its header or parameter. */
export function repeatable(field: Field, values: Values): Evaluate<Json> {
  if (field.form === "list") return eachItem(field, (item) => values.text(item));
  return isTemplated(field) ? values.json(field) : values.text(field);
}

function readMethod(text: string): string | undefined {
  return /^[a-z-]+$/i.test(text) ? text.toUpperCase() : undefined;
}
