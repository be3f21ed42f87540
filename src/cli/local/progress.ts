import { hasEnded } from "../../engine/run.ts";
import { formatDuration } from "../../expressions/duration.ts";
import type { AttemptJson } from "../../service/runs/run-json.ts";
import { describeItems, MAX_ITEMS_SHOWN } from "../attempt-rows.ts";
import { attemptStatus, circumstances, elapsed } from "../format.ts";
import { oneLine, printable } from "../output.ts";
import { TaskLines } from "../task-lines.ts";
import { type Colour, Screen } from "./screen.ts";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const MARKS: Record<string, [mark: string, colour: Colour]> = {
  succeeded: ["✓", "green"],
  failed: ["✗", "red"],
  "failed (handled)": ["!", "yellow"],
  canceled: ["-", "yellow"],
};

interface OpenTask {
  name: string;
  attempt: AttemptJson;
  lines: TaskLines;
  /** It is in a large `each`, whose counts stand for it unless it fails. */
  isQuiet: boolean;
}

/** Shows attempts as they go: a live list on a terminal, and a line for each change in a pipe. */
export class Progress {
  private readonly screen: Screen;
  /** By attempt id. */
  private readonly open = new Map<string, OpenTask>();
  /** The open attempts that are a large `each`, or are in one. */
  private readonly crowded = new Set<string>();
  /** Their undos are quiet too. */
  private readonly quietTasks = new Set<string | undefined>();

  constructor(stream: NodeJS.WriteStream) {
    this.screen = new Screen(stream, (columns, rows) => this.footer(columns, rows));
  }

  /** Takes the attempts that changed together. An ended one is given once. */
  update(changes: { name: string; attempt: AttemptJson }[]): void {
    void this.screen.print(changes.map(({ name, attempt }) => this.change(oneLine(name), attempt)).join(""));
  }

  /** Resolves once the reader has taken the text. */
  output(attemptId: string, chunks: { stream: string; text: string }[]): Promise<void> {
    const lines = this.open.get(attemptId)?.lines;
    return this.screen.print(chunks.map(({ stream, text }) => lines?.add(stream, text) ?? "").join(""));
  }

  note(text: string): void {
    void this.screen.print(`${printable(text)}\n`);
  }

  showFooter(isShown: boolean): void {
    this.screen.hasFooter = isShown;
    void this.screen.print("");
  }

  close(): void {
    this.screen.close();
  }

  private change(name: string, attempt: AttemptJson): string {
    const before = this.open.get(attempt.id);
    const isQuiet = before?.isQuiet ?? (this.crowded.has(attempt.within ?? "") || this.quietTasks.has(attempt.undoes));
    if (isQuiet) this.quietTasks.add(attempt.task);
    if (isQuiet || (attempt.items?.total ?? 0) > MAX_ITEMS_SHOWN) this.crowded.add(attempt.id);
    if (hasEnded(attempt.status)) {
      this.open.delete(attempt.id);
      // Those inside it may come later in the same update.
      queueMicrotask(() => this.crowded.delete(attempt.id));
      if (isQuiet && attempt.status !== "failed") return before?.lines.flush() ?? "";
      return `${before?.lines.flush() ?? ""}${this.ending(name, attempt)}\n`;
    }
    const live = this.screen.isLive ? { paint: (prefix: string) => this.screen.paint("dim", prefix) } : undefined;
    const lines = before?.lines ?? new TaskLines(name, live);
    this.open.set(attempt.id, { name, attempt, lines, isQuiet });
    const isNews = before?.attempt.status !== attempt.status && (attempt.status !== "queued" || attempt.queue !== null);
    return isNews && !isQuiet && !this.screen.isLive ? `${name} ${activity(attempt)}\n` : "";
  }

  private ending(name: string, attempt: AttemptJson): string {
    const status = attemptStatus(attempt);
    const [mark, colour] = MARKS[status] ?? ["?", "dim"];
    const time = attempt.startedAt ? ` in ${elapsed(attempt)}` : "";
    const error = attempt.error ? `: ${printable(attempt.error).trimEnd().replaceAll("\n", "\n    ")}` : "";
    const headline = `${this.screen.isLive ? `${mark} ` : ""}${name} ${status}`;
    return (
      this.screen.paint(colour, headline) + time + (attempt.items ? ` (${describeItems(attempt.items)})` : "") + error
    );
  }

  private footer(columns: number, rows: number): string[] {
    const spinner = SPINNER[Math.floor(Date.now() / 100) % SPINNER.length];
    const listed = [...this.open.values()].filter(({ isQuiet }) => !isQuiet);
    const room = listed.length > rows ? rows - 1 : rows;
    const shown: string[] = [];
    for (const { name, attempt, lines } of listed) {
      if (shown.length >= room) return [...shown, `  and ${listed.length - shown.length} more`];
      const parts = [name, activity(attempt), attempt.dueAt ? "" : elapsed(attempt)].filter(Boolean);
      const unfinished = oneLine(lines.unfinished.slice(0, columns).trimEnd());
      const line = `${spinner} ${parts.join(" ")}${unfinished && ` | ${unfinished}`}`;
      shown.push(this.screen.paint("cyan", line.slice(0, columns)));
    }
    return shown;
  }
}

function activity(attempt: AttemptJson): string {
  return oneLine([state(attempt), ...circumstances(attempt)].join(", "));
}

function state({ status, dueAt, queue, worker, retries }: AttemptJson): string {
  const left = dueAt && formatDuration(Date.parse(dueAt) - Date.now(), "short");
  const again = retries > 0 ? ` (try ${retries + 1})` : "";
  if (left) return `waiting, ${left} left${again}`;
  if (status === "queued" && queue) return `waiting for a worker on the queue ${queue}${again}`;
  return `${status}${worker ? ` on ${worker}` : ""}${again}`;
}
