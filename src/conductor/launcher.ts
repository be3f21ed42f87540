import type { Launch } from "../engine/run.ts";
import type { Needs } from "../service/needs.ts";
import type { Surroundings } from "./rows/node.ts";
import type { StartRequest } from "./schemas/requests.ts";

/** What schedules and event handlers need of the dialect. */
export interface Launcher {
  readonly needs: Needs;
  readonly surroundings: Surroundings;
  launchOf(request: StartRequest): Promise<Launch>;
}
