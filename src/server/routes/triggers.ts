import { readUnread } from "../../service/triggers/missed.ts";
import type { Api } from "../api.ts";
import { departureOf, downloadHeaders, sendFile } from "../transfers.ts";
import { HTTP_ROUTES, TRIGGER_ROUTES } from "./table.ts";

/** The routes that only a server which fires triggers has. */
export function triggerRoutes(api: Api): void {
  api.bind(TRIGGER_ROUTES);
  api.bindOne(
    HTTP_ROUTES,
    "GET /v1/triggers/:flow/:trigger/missed/:entry/bytes",
    { bytes: "out" },
    async (request, { principal, reply }) => {
      const file = await readUnread(api.partsIn(principal.namespace), principal, request, departureOf(reply));
      await sendFile(reply, file.bytes, file.body, downloadHeaders(`${request.trigger}-${request.entry}`));
      return file;
    },
  );
}
