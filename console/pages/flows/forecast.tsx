import { CircleCheck, TriangleAlert } from "lucide-react";
import type { ReactElement } from "react";
import type { Forecast } from "../../../src/flow/replay/forecast.ts";
import { counted } from "../../ui/counted.ts";
import { RunLink } from "../../ui/run-link.tsx";
import "./forecast.css";

const RUNS_SHOWN = 5;

/** How stored runs would have gone with another text. */
export function ForecastView({ forecast: { summary, groups } }: { forecast: Forecast }): ReactElement {
  const Icon = groups.length > 0 ? TriangleAlert : CircleCheck;
  return (
    <section className="stack forecast" aria-label="Dry run">
      <p className={`notice ${groups.length > 0 ? "warn" : "good"}`}>
        <Icon aria-hidden />
        <span>{summary}</span>
      </p>
      {groups.length > 0 && (
        <ul>
          {groups.map(({ text, runs }) => (
            <li key={text}>
              <strong>{counted(runs.length, "run")}:</strong> {text}
              <span className="row">
                {runs.slice(0, RUNS_SHOWN).map((id) => (
                  <RunLink key={id} id={id} />
                ))}
                {runs.length > RUNS_SHOWN && <span className="muted">and {runs.length - RUNS_SHOWN} more</span>}
              </span>
            </li>
          ))}
        </ul>
      )}
    </section>
  );
}
