import { deleteSecret, listSecrets, setSecret } from "../../service/secrets/secrets.ts";
import type { Api } from "../api.ts";

export function administrationRoutes(api: Api): void {
  api.bind("GET /v1/secrets", listSecrets);
  api.bind("PUT /v1/secrets/:name", setSecret);
  api.bind("DELETE /v1/secrets/:name", deleteSecret);
}
