import type { CSSProperties, ReactElement, ReactNode } from "react";
import { LongText } from "./long-text.tsx";

export interface Column<Row> {
  /** `isQuiet` keeps it for screen readers, as over a column of buttons. */
  head: ReactNode;
  isQuiet?: boolean;
  cell(row: Row): ReactNode;
  /** `wide` takes the spare room, `end` is for numbers and buttons, and `extra` is left out on a phone. */
  className?: string;
}

/** A browser heeds a limit to the width of this, and not to that of the cell around it. */
function Content({ children }: { children: ReactNode }): ReactElement {
  return <div className="cell">{typeof children === "string" ? <LongText text={children} /> : children}</div>;
}

export function Table<Row>({
  label,
  rows,
  keyOf,
  columns,
}: {
  label: string;
  rows: readonly Row[];
  keyOf(row: Row): string;
  columns: Column<Row>[];
}): ReactElement {
  const onPhone = columns.filter(({ className }) => !className?.includes("extra"));
  const counts = { "--columns": columns.length, "--phone-columns": onPhone.length } as CSSProperties;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard
    <section className="scroll" aria-label={label} tabIndex={0}>
      <table style={counts}>
        <thead>
          <tr>
            {[...columns.entries()].map(([at, { head, isQuiet, className }]) => (
              <th key={at} scope="col" className={className}>
                {isQuiet ? <span className="unseen">{head}</span> : head}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {[...columns.entries()].map(([at, { cell, className }]) => (
                <td key={at} className={className}>
                  <Content>{cell(row)}</Content>
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
