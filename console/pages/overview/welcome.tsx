import { PenTool } from "lucide-react";
import type { ReactElement } from "react";
import { Link } from "wouter";
import { NAMESPACE } from "../../api/namespace.ts";
import { useMay } from "../../api/session.ts";
import { Empty } from "../../ui/feedback.tsx";
import { Card } from "../../ui/page.tsx";

const OPTION = NAMESPACE ? ` --namespace ${NAMESPACE}` : "";
const FIRST_FLOW = "# hello.yaml\ntasks:\n  hello: { run: echo hello }";

/** For a server with no flow and no run. */
export function Welcome(): ReactElement {
  if (!useMay()("define")) {
    return (
      <Card>
        <Empty title="There are no flows yet">Their runs show here once an author has saved one.</Empty>
      </Card>
    );
  }
  return (
    <div className="welcome">
      <Card title="Draw your first flow">
        <p>A flow is a graph of tasks, such as commands, requests and approvals. Build one here, and start it.</p>
        <Link className="button primary" href="/designer">
          <PenTool aria-hidden /> Open the designer
        </Link>
      </Card>
      <Card title="Or write it in a file">
        <pre>{FIRST_FLOW}</pre>
        <pre>{`baton apply hello.yaml${OPTION}\nbaton start hello${OPTION}`}</pre>
      </Card>
      <Card title="Or bring it from Conductor">
        <p>
          Give your workers and SDKs this address and a key. The definitions that they register show among the flows.
        </p>
        <pre>{`CONDUCTOR_SERVER_URL=${location.origin}/api\nCONDUCTOR_AUTH_KEY=baton\nCONDUCTOR_AUTH_SECRET=YOUR_KEY`}</pre>
      </Card>
    </div>
  );
}
