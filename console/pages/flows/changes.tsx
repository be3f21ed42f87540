import { type ReactElement, useState } from "react";
import { useLocation } from "wouter";
import type { AppliedFlow, DefinitionJson } from "../../../src/flow/operations/flows.ts";
import { normalizeText } from "../../../src/flow/read/problem.ts";
import { call, path, withQuery } from "../../api/client.ts";
import { useAction, useGet } from "../../api/queries.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Diff } from "../../ui/diff.tsx";
import { Loaded } from "../../ui/feedback.tsx";
import { CONDUCTOR, WORKFLOWS, withVersion } from "../designer/formats.ts";
import { Dependents } from "./dependents.tsx";
import { definitionUrl, flowHref, YAML } from "./links.ts";

interface ChangeProps {
  flow: DefinitionJson;
  onClose(): void;
}

/** Conductor deletes one version at a time. */
export function DeleteFlow({ flow, onClose }: ChangeProps): ReactElement {
  // The page goes on reading, and the request must be about what was shown as the dialog opened.
  const [{ name, dialect, version, versions, savedAt }] = useState(flow);
  const [[, navigate], isYaml] = [useLocation(), dialect === YAML];
  const remove = useAction(async () => {
    const url = isYaml
      ? withQuery(path`/v1/flows/${name}`, { version: versions.at(-1) })
      : withQuery(WORKFLOWS + path`/${name}/${version}`, { savedAt });
    await call("DELETE", url);
    navigate("/flows");
  });
  return (
    <Dialog
      title={isYaml ? `Delete ${name}` : `Delete version ${version} of ${name}`}
      action={{ label: "Delete", isDangerous: true, onSubmit: () => remove.mutate() }}
      state={remove}
      onClose={onClose}
    >
      {isYaml ? (
        <>
          <p>Its triggers stop, and no new run starts. Runs under way go on. The Flows page can bring it back.</p>
          <Dependents name={name} />
        </>
      ) : (
        <p>This cannot be undone. Runs under way go on, and schedules that start it stay.</p>
      )}
    </Dialog>
  );
}

/** `flow` is the version to go back to. */
function RestoreVersion({ flow, onClose }: ChangeProps): ReactElement {
  const { name, dialect, version, versions, source } = flow;
  const [[, navigate], latest] = [useLocation(), versions.at(-1) ?? 0];
  const current = useGet<DefinitionJson>(definitionUrl({ name, dialect }, latest), false);
  const restore = useAction(async (): Promise<string | undefined> => {
    const next = latest + 1;
    const saved = await (dialect === YAML
      ? call<AppliedFlow>("POST", path`/v1/flows/${name}/restore`, { version, replaces: latest })
      : CONDUCTOR.write(withVersion(source, next), { name, version: next, replaces: null }));
    if (saved.submission) return "It was sent for approval, and runs only once another author approves it.";
    if (saved.version === latest) return `Version ${latest} is the same already, so nothing was saved.`;
    navigate(flowHref({ name, dialect }, { tab: "versions" }));
    onClose();
    return undefined;
  });
  return (
    <Dialog
      title={`Restore version ${version} of ${name}`}
      action={restore.data ? undefined : { label: "Restore", onSubmit: () => restore.mutate() }}
      state={restore}
      onClose={onClose}
    >
      {restore.data ? (
        <p role="status">{restore.data}</p>
      ) : (
        <>
          <p>
            It is saved as version {latest + 1}, which differs from version {latest} as shown. Runs under way keep their
            version.
          </p>
          <Loaded query={current}>
            {(now) => <Diff before={normalizeText(now.source)} after={normalizeText(source)} />}
          </Loaded>
        </>
      )}
    </Dialog>
  );
}

/** A button for each version. The dialog keeps to what was chosen, though the page goes on reading. */
export function Restoring({ versions }: { versions: DefinitionJson[] }): ReactElement {
  const [chosen, setChosen] = useState<DefinitionJson>();
  return (
    <div className="row">
      {versions.map((each) => (
        <button key={each.version} type="button" className="small" onClick={() => setChosen(each)}>
          Restore version {each.version}…
        </button>
      ))}
      {chosen && <RestoreVersion flow={chosen} onClose={() => setChosen(undefined)} />}
    </div>
  );
}
