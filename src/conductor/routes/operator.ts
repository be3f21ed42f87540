import type { FastifyInstance } from "fastify";
import type { ConductorDialect } from "../dialect.ts";
import { ADMIN_ROUTES } from "./admin.ts";
import { BULK_LISTINGS, BULK_ROUTES } from "./bulk.ts";
import { addRoutes } from "./call.ts";
import { addListings } from "./listing.ts";
import { PENDING_LISTINGS, QUEUE_ROUTES } from "./queues.ts";
import { SEARCH_LISTINGS } from "./search.ts";
import { CORRELATED_LISTINGS, WORKFLOW_READ_ROUTES } from "./workflow-reads.ts";

/** What operators use to find runs, watch queues and act in bulk. `onError` is told of a reply that broke off. */
export function addOperatorRoutes(
  app: FastifyInstance,
  conductor: ConductorDialect,
  onError: (error: unknown) => void,
): void {
  for (const routes of [WORKFLOW_READ_ROUTES, QUEUE_ROUTES, BULK_ROUTES, ADMIN_ROUTES])
    addRoutes(app, conductor, routes);
  for (const listings of [SEARCH_LISTINGS, CORRELATED_LISTINGS, PENDING_LISTINGS, BULK_LISTINGS])
    addListings(app, conductor, listings, onError);
}
