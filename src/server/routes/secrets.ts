import * as z from "zod";
import type { Runtime } from "../../runtime/runtime.ts";
import { NAME_OF_SECRET, VALUE_OF_SECRET } from "../../runtime/secret-shapes.ts";
import { secretName } from "../../runtime/secrets.ts";
import type { Api, Asked } from "../api.ts";
import { TIME } from "../shapes.ts";
import { timeOrNull } from "../time-text.ts";
import { read } from "./request.ts";

const NAMED = z.object({ name: z.string() });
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
      body: z.strictObject({ value: VALUE_OF_SECRET }),
      answer: NAMED,
    },
    async (asked) => {
      await secrets.set(nameOf(asked), asked.body.value, asked.by);
      return { name: nameOf(asked) };
    },
  );

  api.add(
    { at: "DELETE /v1/secrets/:name", needs: "administer", summary: "Deletes a stored secret", answer: NAMED },
    async (asked) => {
      await secrets.delete(nameOf(asked), asked.by);
      return { name: nameOf(asked) };
    },
  );
}
