import { countAudit, readAudit } from "../../service/audit/audit.ts";
import { createKey, listKeys, revokeKey } from "../../service/keys/keys.ts";
import { deleteSecret, listSecrets, setSecret } from "../../service/secrets/secrets.ts";
import type { Api } from "../api.ts";

export function administrationRoutes(api: Api): void {
  api.bind("GET /v1/keys", listKeys);
  api.bind("POST /v1/keys", createKey, { status: 201 });
  api.bind("POST /v1/keys/revoke", revokeKey);
  api.bind("GET /v1/audit", readAudit);
  api.bind("GET /v1/audit/count", countAudit);
  api.bind("GET /v1/secrets", listSecrets);
  api.bind("PUT /v1/secrets/:name", setSecret);
  api.bind("DELETE /v1/secrets/:name", deleteSecret);
}
