import type { Launch } from "../engine/run.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Surroundings } from "./rows/node.ts";
import type { StartRequest } from "./schemas/requests.ts";

/** What schedules and event handlers need of the dialect. */
export interface Launcher {
  readonly runtime: Runtime;
  readonly surroundings: Surroundings;
  launchOf(request: StartRequest): Promise<Launch>;
}
