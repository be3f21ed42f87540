import { Pause, Play } from "lucide-react";
import { type ReactElement, useEffect, useEffectEvent, useMemo, useState } from "react";
import { formatDuration } from "../../../src/expressions/duration.ts";
import { exactTime } from "../../ui/time.tsx";
import { momentsOf, type Picture } from "./picture.ts";

const STEP_MS = 400;
/** A longer history is played in larger steps. */
const MAX_STEPS = 50;

interface ReplayProps {
  picture: Picture;
  /** Unset for the present. */
  atMs: number | undefined;
  onMove(atMs: number | undefined): void;
}

/** Moves by moments and not by the clock, so that a day's wait is one step and a busy second is many. */
export function Replay({ picture: { rows, run, originMs }, atMs, onMove }: ReplayProps): ReactElement {
  const moments = useMemo(() => momentsOf(rows), [rows]);
  const [isPlaying, setPlaying] = useState(false);
  const last = Math.max(0, moments.length - 1);
  const position =
    atMs === undefined
      ? last
      : Math.max(
          0,
          moments.findLastIndex((moment) => moment <= atMs),
        );
  const moveTo = (to: number): void => onMove(to < last ? moments[to] : undefined);
  const step = useEffectEvent(() => {
    const to = position + Math.ceil(moments.length / MAX_STEPS);
    moveTo(to);
    if (to >= last) setPlaying(false);
  });
  useEffect(() => {
    const timer = isPlaying ? setInterval(() => step(), STEP_MS) : undefined;
    return () => clearInterval(timer);
  }, [isPlaying]);
  const present = run.endedAt ? "The end" : "Live";
  const words = atMs === undefined ? present : `${formatDuration(atMs, "short")} in`;
  const stopAt = (to: number): void => {
    setPlaying(false);
    moveTo(to);
  };
  return (
    <div className="replay">
      <button
        type="button"
        className="quiet"
        disabled={last === 0}
        aria-label={isPlaying ? "Stop the replay" : "Play the replay"}
        onClick={() => {
          if (atMs === undefined) moveTo(0);
          setPlaying(!isPlaying);
        }}
      >
        {isPlaying ? <Pause aria-hidden /> : <Play aria-hidden />}
      </button>
      <input
        type="range"
        aria-label="Replay"
        aria-valuetext={words}
        min={0}
        max={last}
        value={position}
        disabled={last === 0}
        onChange={({ target }) => stopAt(target.valueAsNumber)}
      />
      <div className="replay-time">
        <span title={atMs === undefined ? undefined : exactTime(originMs + atMs)}>{words}</span>
        {atMs !== undefined && (
          <button type="button" className="small" onClick={() => stopAt(last)}>
            {run.endedAt ? "End" : "Go live"}
          </button>
        )}
      </div>
    </div>
  );
}
