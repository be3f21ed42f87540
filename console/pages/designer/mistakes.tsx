import { CircleX, TriangleAlert } from "lucide-react";
import type { ReactElement } from "react";
import type { NodeMark } from "../../graph/parts.tsx";
import { counted } from "../../ui/counted.ts";
import { Badge } from "../../ui/status.tsx";
import type { Mistake } from "./editor.ts";

const LOOKS = { error: ["bad", CircleX], warning: ["warn", TriangleAlert] } as const;

/** Such as "2 errors" and "1 warning", the worse first. */
function tally(mistakes: Mistake[]): { severity: Mistake["severity"]; words: string }[] {
  return (["error", "warning"] as const).flatMap((severity) => {
    const { length } = mistakes.filter((mistake) => mistake.severity === severity);
    return length > 0 ? { severity, words: counted(length, severity) } : [];
  });
}

export function Tally({ mistakes }: { mistakes: Mistake[] }): ReactElement[] {
  return tally(mistakes).map(({ severity, words }) => (
    <Badge key={severity} tone={LOOKS[severity][0]} icon={LOOKS[severity][1]}>
      {words}
    </Badge>
  ));
}

export function markOf(mistakes: Mistake[] = []): NodeMark | undefined {
  const counts = tally(mistakes);
  const note = (
    <span title={mistakes.map(({ message }) => message).join("\n")}>
      <Tally mistakes={mistakes} />
    </span>
  );
  return counts[0] && { tone: LOOKS[counts[0].severity][0], note, says: counts.map(({ words }) => words).join(", ") };
}

/** Each leads to its place in the text. */
export function MistakeList({
  mistakes,
  onPick,
}: {
  mistakes: Mistake[];
  onPick(mistake: Mistake): void;
}): ReactElement {
  return (
    <ul className="mistakes">
      {mistakes.map((mistake) => {
        const { severity, line, column, message } = mistake;
        const [tone, Icon] = LOOKS[severity];
        return (
          <li key={`${line} ${column} ${message}`}>
            <button type="button" className={tone} onClick={() => onPick(mistake)}>
              <Icon role="img" aria-label={severity} />
              <span>
                <span className="muted">Line {line}</span> {message}
              </span>
            </button>
          </li>
        );
      })}
    </ul>
  );
}
