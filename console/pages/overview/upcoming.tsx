import type { ReactElement } from "react";
import { Link } from "wouter";
import type { UpcomingStart } from "../../../src/service/triggers/upcoming.ts";
import { useGet } from "../../api/queries.ts";
import { Empty, Loaded } from "../../ui/feedback.tsx";
import { Card } from "../../ui/page.tsx";
import { When } from "../../ui/time.tsx";
import { flowHref } from "../flows/links.ts";
import { REFRESH_MS } from "./attention.tsx";

export function Upcoming(): ReactElement {
  const upcoming = useGet<UpcomingStart[]>("/v1/upcoming?limit=8", REFRESH_MS);
  return (
    <Card title="Next scheduled starts" isFlush>
      <Loaded query={upcoming}>
        {(starts) =>
          starts.length === 0 ? (
            <Empty title="Nothing is scheduled">
              Give a flow a <code>schedule</code> trigger.
            </Empty>
          ) : (
            <ul className="brief-list">
              {starts.map(({ dialect, flow, trigger, when, at }) => (
                <li key={`${dialect} ${flow} ${trigger}`}>
                  <Link className="clip" href={flowHref({ name: flow, dialect }, { tab: "triggers" })}>
                    {flow} › {trigger}
                  </Link>
                  <span className="clip muted mono">{when}</span>
                  <small>
                    <When at={at} />
                  </small>
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
    </Card>
  );
}
