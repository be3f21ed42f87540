import type { ReactElement } from "react";
import { Link } from "wouter";
import type { Dependents as Found } from "../../../src/flow/operations/flow-versions.ts";
import { path } from "../../api/client.ts";
import { useGet } from "../../api/queries.ts";
import { Loaded } from "../../ui/feedback.tsx";
import { designerHref, YAML } from "./links.ts";

const WORDS = { call: "calls it", after: "follows it", alert: "sends it alerts" };

/** The flows that name this one, and that a change to it leaves as they are. */
export function Dependents({ name, hasSelf }: { name: string; hasSelf?: boolean }): ReactElement {
  const found = useGet<Found>(path`/v1/flows/${name}/dependents`, false);
  function list(all: Found): ReactElement {
    const shown = all.filter(({ flow }) => hasSelf || flow !== name);
    if (shown.length === 0) return <p className="muted">No other flow uses {name}.</p>;
    return (
      <div>
        <p>These flows use {name}, and are not changed:</p>
        <ul aria-label="Flows that use it">
          {shown.map(({ flow, uses }) => (
            <li key={flow}>
              <p>
                <Link href={designerHref({ name: flow, dialect: YAML })}>{flow}</Link>{" "}
                {uses.map((use) => WORDS[use]).join(" and ")}
              </p>
            </li>
          ))}
        </ul>
      </div>
    );
  }
  return <Loaded query={found}>{list}</Loaded>;
}
