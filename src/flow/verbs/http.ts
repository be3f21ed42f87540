import { executorKind } from "../../engine/kinds/queued.ts";
import { ANYTHING, about, either, mapOf, STRING, settings } from "../shapes.ts";
import { combine, isTemplated } from "../values.ts";
import type { Verb } from "./verb.ts";

export const http: Verb = {
  shape: () =>
    about(
      "Sends a request. A status other than 2xx fails.",
      either(
        'a URL, or a map with "url"',
        STRING,
        settings(
          { url: about("An http or https URL.", STRING) },
          {
            method: about("Such as GET or POST.", STRING),
            headers: about("Request headers, by name.", mapOf(ANYTHING)),
            query: about("Parameters to encode and add to the URL.", mapOf(ANYTHING)),
            body: about("Text is sent as it is, and anything else as JSON.", ANYTHING),
          },
        ),
      ),
    ),
  compile(setting, { values }) {
    const [method, headers, query, body] = ["method", "headers", "query", "body"].map((key) => setting.get(key));
    const url = setting.main("url");
    // A URL that is worked out in the run is left to the executor, so that a bad one fails only its task.
    if (!isTemplated(url) && !(/^https?:\/\//i.test(url.text) && URL.canParse(url.text))) {
      url.report("value.invalid", "This must be a URL that starts with http:// or https://.");
    }
    const input = combine({
      url: values.text(url),
      method: method && values.parsed(method, readMethod, () => "a method such as GET or POST"),
      headers: headers && values.texts(headers),
      query: query && values.texts(query),
      body: body && values.json(body),
    });
    return { kind: executorKind("http", input) };
  },
};

function readMethod(text: string): string | undefined {
  return /^[a-z-]+$/i.test(text) ? text.toUpperCase() : undefined;
}
