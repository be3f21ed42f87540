import type { FastifyInstance } from "fastify";
import { sendJson } from "../../service/http-exchange.ts";
import type { Needs } from "../../service/needs.ts";

/** Some checks, such as `wget --spider`, send HEAD. */
const PUBLIC = { config: { access: "public" }, exposeHeadRoute: true } as const;

/** The paths and fields are the ones that Conductor's clients and health checks expect. */
export function healthRoutes(app: FastifyInstance, needs: Pick<Needs, "runs" | "store">): void {
  function add(paths: string[], answer: (trouble: string | undefined) => object): void {
    for (const path of paths)
      app.get(path, PUBLIC, async (_request, reply) => {
        const trouble =
          (await needs.runs.trouble()) ??
          // All servers share the bucket, so taking them out of service would only stop what needs no files too.
          (path.endsWith("readiness") ? undefined : await needs.store.blobs.bucket?.trouble?.());
        return sendJson(reply.code(trouble === undefined ? 200 : 503), answer(trouble));
      });
  }

  add(["/health", "/api/health"], (errorMessage) => {
    const healthy = errorMessage === undefined;
    return { healthy, healthResults: healthy ? [] : [{ healthy, errorMessage }], suppressedHealthResults: [] };
  });
  add(["/actuator/health", "/actuator/health/readiness"], (error) =>
    error === undefined ? { status: "UP" } : { status: "DOWN", details: { error } },
  );
  // A probe that fails has the server restarted, which would not bring its store back.
  app.get("/actuator/health/liveness", PUBLIC, async () => ({ status: "UP" }));
}
