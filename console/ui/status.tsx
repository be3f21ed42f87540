import {
  Ban,
  CircleCheck,
  CircleDashed,
  CircleHelp,
  CirclePause,
  CirclePlay,
  CircleX,
  Clock,
  type LucideIcon,
  OctagonMinus,
  Redo2,
} from "lucide-react";
import type { ReactElement, ReactNode } from "react";

export type Tone = "good" | "bad" | "busy" | "warn" | "plain";

const LOOKS = {
  running: ["busy", CirclePlay],
  queued: ["warn", CircleDashed],
  waiting: ["warn", Clock],
  paused: ["warn", CirclePause],
  canceling: ["warn", OctagonMinus],
  succeeded: ["good", CircleCheck],
  failed: ["bad", CircleX],
  /** Failed, and an edge carried the run on. */
  handled: ["warn", Redo2],
  lost: ["bad", CircleHelp],
  canceled: ["plain", Ban],
} satisfies Record<string, [Tone, LucideIcon]>;

export type StatusName = keyof typeof LOOKS;

export function toneOf(status: StatusName): Tone {
  return LOOKS[status][0];
}

export function Badge({
  tone = "plain",
  icon: Icon,
  children,
}: {
  tone?: Tone;
  icon?: LucideIcon;
  children: ReactNode;
}): ReactElement {
  return (
    <span className={`badge ${tone}`}>
      {Icon && <Icon aria-hidden />}
      {children}
    </span>
  );
}

/** A shape and a word as well as a colour. With `count`, the word is left to screen readers and the pointer. */
export function Status({ status, count }: { status: StatusName; count?: number }): ReactElement {
  const [tone, icon] = LOOKS[status];
  return (
    <Badge tone={tone} icon={icon}>
      {count === undefined ? (
        status
      ) : (
        <span title={status}>
          {count.toLocaleString("en")}
          <span className="unseen"> {status}</span>
        </span>
      )}
    </Badge>
  );
}
