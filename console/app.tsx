import { type ComponentType, lazy, type ReactElement, Suspense, useEffect } from "react";
import { Route, Switch, useLocation } from "wouter";
import { consoleBase } from "../src/engine/namespace.ts";
import { ApiError } from "./api/client.ts";
import { BASE } from "./api/namespace.ts";
import { SESSION, useGet } from "./api/queries.ts";
import { type Caller, useNamespaces } from "./api/session.ts";
import { SignIn } from "./pages/sign-in.tsx";
import { Shell } from "./shell.tsx";
import { Boundary } from "./ui/boundary.tsx";
import { Empty, Problem, Waiting } from "./ui/feedback.tsx";
import { Page } from "./ui/page.tsx";

/** Each page's code is loaded when it is first shown. The server has the same first segments. */
const PAGES: [path: string, page: ComponentType][] = [
  ["/", lazy(() => import("./pages/overview/overview.tsx"))],
  ["/runs", lazy(() => import("./pages/runs/runs.tsx"))],
  ["/runs/*", lazy(() => import("./pages/run/run.tsx"))],
  ["/flows", lazy(() => import("./pages/flows/flows.tsx"))],
  ["/flows/:name", lazy(() => import("./pages/flows/flow.tsx"))],
  ["/designer/:name?", lazy(() => import("./pages/designer/designer.tsx"))],
  ["/approvals", lazy(() => import("./pages/approvals/approvals.tsx"))],
  ["/queues", lazy(() => import("./pages/queues/queues.tsx"))],
  ["/agents", lazy(() => import("./pages/agents.tsx"))],
  ["/keys", lazy(() => import("./pages/keys.tsx"))],
  ["/secrets", lazy(() => import("./pages/secrets.tsx"))],
  ["/namespaces", lazy(() => import("./pages/namespaces.tsx"))],
  ["/settings", lazy(() => import("./pages/settings.tsx"))],
  ["/audit", lazy(() => import("./pages/audit.tsx"))],
];

/** Takes someone who has no role in `default` to the same page in a namespace of theirs, so that its links name that. */
function ToOwnNamespace(): ReactElement {
  const { data, error } = useNamespaces();
  const name = data?.[0]?.name;
  useEffect(() => {
    if (name) location.replace(consoleBase(name) + location.pathname + location.search);
  }, [name]);
  return <main className="alone">{error ? <Problem error={error} /> : <Waiting />}</main>;
}

export function App(): ReactElement {
  const [location] = useLocation();
  const session = useGet<Caller>(SESSION, false);
  const refusal = session.error instanceof ApiError ? session.error.status : undefined;
  if (refusal === 401 || location === "/sign-in") return <SignIn />;
  if (BASE && (refusal === 403 || refusal === 404)) {
    return (
      <main className="alone">
        <div className="card stack">
          <Problem error={session.error} />
          <a href="/">Go to the overview</a>
        </div>
      </main>
    );
  }
  if (!session.data)
    return <main className="alone">{session.error ? <Problem error={session.error} /> : <Waiting />}</main>;
  if (!BASE && (session.data.namespace || session.data.roles.length === 0)) return <ToOwnNamespace />;
  return (
    <Shell caller={session.data}>
      <Boundary resetKey={location}>
        <Suspense fallback={<Waiting />}>
          <Switch>
            {PAGES.map(([path, Shown]) => (
              <Route key={path} path={path}>
                <Shown />
              </Route>
            ))}
            <Page title="Not found">
              <Empty title="There is no such page" />
            </Page>
          </Switch>
        </Suspense>
      </Boundary>
    </Shell>
  );
}
