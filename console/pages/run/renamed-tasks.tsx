import type { ReactElement } from "react";
import { Field } from "../../ui/form.tsx";

/** Each task's new name, by its old one. */
export type TaskMap = Record<string, string>;

const PAIR = /([^\s,=]+)=([^\s,=]+)/g;

export function RenamedTasks({ onChange }: { onChange(map: TaskMap): void }): ReactElement {
  const read = (text: string): TaskMap => Object.fromEntries(Array.from(text.matchAll(PAIR), (pair) => pair.slice(1)));
  return (
    <Field label="Renamed tasks (optional)" hint="As with --map, write old=new, with commas between them.">
      <input autoComplete="off" spellCheck={false} onChange={({ target }) => onChange(read(target.value))} />
    </Field>
  );
}
