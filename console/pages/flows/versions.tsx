import type { ReactElement } from "react";
import { Link, useLocation } from "wouter";
import type { DefinitionJson } from "../../../src/flow/operations/flows.ts";
import { useGet } from "../../api/queries.ts";
import { useMay } from "../../api/session.ts";
import { useAddressQuery } from "../../ui/address.ts";
import { Diff } from "../../ui/diff.tsx";
import { Empty, Loaded } from "../../ui/feedback.tsx";
import { Field } from "../../ui/form.tsx";
import { Card } from "../../ui/page.tsx";
import { Restoring } from "./changes.tsx";
import { definitionUrl, flowHref } from "./links.ts";
import { filesText } from "./source.tsx";

function textOf(flow: DefinitionJson): string {
  return flow.files
    ? `${flow.source.trimEnd()}\n\n# Files, with their modes and checksums\n${filesText(flow)}`
    : flow.source;
}

export function Versions({ flow }: { flow: DefinitionJson }): ReactElement {
  const [query, [, navigate]] = [useAddressQuery(), useLocation()];
  const [{ versions }, mayDefine] = [flow, useMay()("define")];
  const to = Number(query.get("to") ?? flow.version);
  const from = Number(query.get("from") ?? versions.findLast((version) => version < to) ?? to);
  const before = useGet<DefinitionJson>(definitionUrl(flow, from), false);
  const after = useGet<DefinitionJson>(definitionUrl(flow, to), false);
  if (versions.length === 1) {
    return (
      <Card>
        <Empty title="This is its only version">Once there is another, you can compare them here.</Empty>
      </Card>
    );
  }
  const older = [before.data, from === to ? undefined : after.data].flatMap((each) =>
    each && each.version !== versions.at(-1) ? { ...each, versions } : [],
  );
  const kept = { version: query.get("version") ?? undefined, tab: "versions", from, to };
  return (
    <Card>
      <div className="stack">
        <div className="flow-compared">
          {(["from", "to"] as const).map((side) => (
            <Field
              key={side}
              label={side === "from" ? "From" : "To"}
              hint={<Link href={flowHref(flow, { version: kept[side] })}>Open version {kept[side]}</Link>}
            >
              <select
                value={kept[side]}
                onChange={({ target }) =>
                  navigate(flowHref(flow, { ...kept, [side]: target.value }), { replace: true })
                }
              >
                {versions.toReversed().map((version, at) => (
                  <option key={version} value={version}>
                    Version {version}
                    {at === 0 ? " (latest)" : ""}
                  </option>
                ))}
              </select>
            </Field>
          ))}
        </div>
        {mayDefine && <Restoring versions={older} />}
        <Loaded query={before}>
          {(old) => <Loaded query={after}>{(next) => <Diff before={textOf(old)} after={textOf(next)} />}</Loaded>}
        </Loaded>
      </div>
    </Card>
  );
}
