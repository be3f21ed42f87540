import type { ReactElement, ReactNode } from "react";

export interface Column<Row> {
  /** `isQuiet` keeps it for screen readers, as over a column of buttons. */
  head: ReactNode;
  isQuiet?: boolean;
  cell(row: Row): ReactNode;
  /** `wide` takes the spare room and wraps, `end` is for numbers and buttons, and `extra` is left out on a phone. */
  className?: string;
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
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard
    <section className="scroll" aria-label={label} tabIndex={0}>
      <table>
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
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
