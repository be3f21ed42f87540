import { LONG_WAIT_MS } from "../../client/http.ts";
import type { LogPage } from "../../service/runs/logs.ts";
import { attemptName, attemptsNamed } from "../attempt-rows.ts";
import { Client } from "../client.ts";
import { EXIT } from "../exit.ts";
import { reportFailure } from "../failure.ts";
import { MASKED_NOTE } from "../format.ts";
import { hasReader, jsonText, printNote, write } from "../output.ts";
import { TaskLines } from "../task-lines.ts";
import type { OptionsOf } from "../usage/table.ts";

type Entry = LogPage["entries"][number];

interface Format {
  add(entry: Entry): string;
  end(): string;
}

export async function logs(id: string, task: string | undefined, options: OptionsOf<"logs">): Promise<number> {
  const client = new Client(options);
  const format = options.json ? asJsonArray() : asLines();
  const isWanted = attemptsNamed(task, options.item);
  let [count, isMasked] = [0, false];
  let page = await client.ask("GET /v1/runs/:id/logs", { id });
  try {
    for (;;) {
      const entries = page.entries.filter((entry) => isWanted({ ...entry, id: entry.attempt }));
      await write(process.stdout, entries.map(format.add).join(""));
      count += entries.length;
      isMasked ||= entries.some(({ masked }) => masked);
      if (!hasReader() || !(page.more || (options.follow && !page.ended))) break;
      page = await client.ask("GET /v1/runs/:id/logs", { id: page.run, after: page.next, waitMs: LONG_WAIT_MS });
    }
    if (count === 0 && (task ?? options.item) !== undefined) printNote("The log has nothing from that task or item.");
    return EXIT.succeeded;
  } catch (error) {
    // The one JSON document has begun, so the failure is told on stderr alone.
    return reportFailure(error, false);
  } finally {
    await write(process.stdout, format.end());
    if (isMasked && !options.json) printNote(MASKED_NOTE);
  }
}

function asJsonArray(): Format {
  let count = 0;
  return {
    add: (entry) => `${count++ === 0 ? "[" : ","}\n  ${jsonText(entry)}`,
    end: () => (count === 0 ? "[]\n" : "\n]\n"),
  };
}

/** A line that another attempt's output interrupts is ended there, which keeps the entries in order. */
function asLines(): Format {
  let current: { attempt: string; lines: TaskLines } | undefined;
  const end = (): string => current?.lines.flush() ?? "";
  return {
    add({ attempt, task, item, stream, text }) {
      const rest = current?.attempt === attempt ? "" : end();
      if (current?.attempt !== attempt) current = { attempt, lines: new TaskLines(attemptName({ task, item })) };
      // A worker sends whole messages, with no line end.
      return rest + current.lines.add(stream, stream === "worker" && !text.endsWith("\n") ? `${text}\n` : text);
    },
    end,
  };
}
