import { Clock, FileText, History, type LucideIcon, TriangleAlert, X } from "lucide-react";
import { type ReactElement, type ReactNode, useState } from "react";
import { Link } from "wouter";
import { Problem } from "../../ui/feedback.tsx";
import type { Tone } from "../../ui/status.tsx";
import { When } from "../../ui/time.tsx";
import { Refused } from "../approvals/rejections.tsx";
import { OlderRuns } from "../flows/older-runs.tsx";
import { type Draft, forgetDraft, type OtherDraft } from "./drafts.ts";
import type { Checked } from "./use-review.ts";
import type { Opened, Saving } from "./use-saving.ts";

function Notice({
  tone,
  icon: Icon,
  actions,
  children,
}: {
  tone: Tone;
  icon: LucideIcon;
  actions?: ReactNode;
  children: ReactNode;
}): ReactElement {
  return (
    <div className={`notice ${tone}`} role="status">
      <Icon aria-hidden />
      <p>{children}</p>
      {actions}
    </div>
  );
}

interface NoticesProps {
  opened: Opened;
  saving: Saving;
  text: string;
  checked: Checked;
  onDiscard(): void;
  onAdopt(draft: Draft): void;
}

/** What the author must know before going on. */
export function Notices({ opened, saving, text, checked, onDiscard, onAdopt }: NoticesProps): ReactElement {
  const { isDirty, isAtRisk, stored, seen, submitted, refused, save } = saving;
  const [isRestored, setRestored] = useState(opened.draft !== undefined);
  if (isRestored && (!isDirty || submitted !== opened.draft?.submitted)) setRestored(false);
  // A refusal is about the text that was sent.
  const [sent, setSent] = useState({ at: 0, text });
  if (sent.at !== save.submittedAt) setSent({ at: save.submittedAt, text });
  const discard = (
    <button type="button" className="small" onClick={onDiscard}>
      Discard the draft
    </button>
  );
  const dismiss = (
    <button type="button" className="small quiet" aria-label="Dismiss" onClick={() => setRestored(false)}>
      <X aria-hidden />
    </button>
  );
  const isSubmitted = isDirty && submitted?.text === text;
  const [others, setOthers] = useState(opened.others);
  function settle(other: OtherDraft, isAdopted: boolean): void {
    if (isAdopted) onAdopt(other);
    forgetDraft(other.slot);
    setOthers(others.filter((each) => each !== other));
  }
  return (
    <>
      {others.map((other) => (
        <Notice
          key={other.slot}
          tone="busy"
          icon={History}
          actions={
            <>
              <button type="button" className="small" onClick={() => settle(other, true)}>
                Open that draft
              </button>
              <button type="button" className="small" onClick={() => settle(other, false)}>
                Discard that draft
              </button>
            </>
          }
        >
          Another tab, which may be closed by now, left unsaved edits {other.at && <When at={other.at} />}.
        </Notice>
      ))}
      {isRestored && !isSubmitted && (
        <Notice
          tone="busy"
          icon={History}
          actions={
            <>
              {discard}
              {dismiss}
            </>
          }
        >
          Your unsaved draft was restored from this browser.
          {stored && !seen.includes(stored.text) && " Someone has saved another text since you began it."}
        </Notice>
      )}
      {isSubmitted && (
        <Notice tone="warn" icon={Clock} actions={discard}>
          This text was sent for <Link href="/approvals">approval</Link>, and runs only once another author approves it.
          {stored && ` Until then, version ${stored.version} runs.`}
        </Notice>
      )}
      {isDirty && refused?.text === text && (
        <Notice tone="bad" icon={TriangleAlert} actions={discard}>
          <Refused submission={refused.id} /> Saving sends it for approval again.
        </Notice>
      )}
      {checked.found?.followedFile && (
        <Notice tone="warn" icon={FileText}>
          The server loads this flow from <code>{checked.found.followedFile}</code>. Saving here does not change that
          file, and its text comes back when it is edited or the server restarts.
        </Notice>
      )}
      {stored && !isDirty && save.isSuccess && (
        <OlderRuns flow={{ name: stored.name, dialect: opened.format.dialect }} latest={stored.version} />
      )}
      {isAtRisk && (
        <Notice tone="bad" icon={TriangleAlert}>
          This browser will not keep a draft, so leaving the page loses your edits. Save them first.
        </Notice>
      )}
      <Problem error={sent.text === text ? save.error : null} />
    </>
  );
}
