import type { FlowDialect } from "../../flow/dialect.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Api } from "../api.ts";

export function runPictureRoutes(_api: Api, _runtime: Runtime, _flows: FlowDialect): void {}
