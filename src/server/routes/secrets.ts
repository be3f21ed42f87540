import * as z from "zod";
import { NAME_OF_SECRET, VALUE_OF_SECRET } from "../../access/secret-shapes.ts";
import { secretName } from "../../access/secrets.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { read } from "../../service/request.ts";
import { SEEN_TIME, TIME } from "../../service/shapes.ts";
import { timeOrNull } from "../../service/time-text.ts";
import type { Api, Asked } from "../api.ts";

const NAMED = z.object({ name: z.string() });
const SET_AT = SEEN_TIME.describe("Gives 409 unless it was last set at this time");
const SECRET = NAMED.extend({
  source: z.enum(["store", "environment"]),
  setBy: z.string().nullable(),
  setAt: TIME.nullable(),
  usable: z.boolean().describe("This server's key opens it"),
});

export type SecretJson = z.output<typeof SECRET>;

/** No route gives a value. */
export function secretRoutes(api: Api, { secrets, catalog }: Runtime): void {
  const nameOf = ({ param }: Asked): string => secretName(read(NAME_OF_SECRET, param("name")));

  api.add(
    { at: "GET /v1/secrets", needs: "define", summary: "Lists the secrets' names", answer: z.array(SECRET) },
    async () => {
      await catalog.refresh();
      return secrets.list().map(({ name, source, by = null, at, isUsable }) => ({
        name,
        source,
        setBy: by,
        setAt: timeOrNull(at),
        usable: isUsable,
      }));
    },
  );

  api.add(
    {
      at: "PUT /v1/secrets/:name",
      needs: "administer",
      summary: "Stores a secret",
      body: z.strictObject({ value: VALUE_OF_SECRET, setAt: SET_AT }),
      answer: NAMED,
    },
    async (asked) => {
      await secrets.set(nameOf(asked), asked.body.value, asked.by, asked.body.setAt);
      return { name: nameOf(asked) };
    },
  );

  api.add(
    {
      at: "DELETE /v1/secrets/:name",
      needs: "administer",
      summary: "Deletes a stored secret",
      query: z.strictObject({ setAt: SET_AT }),
      answer: NAMED,
    },
    async (asked) => {
      await secrets.delete(nameOf(asked), asked.by, asked.query.setAt);
      return { name: nameOf(asked) };
    },
  );
}
