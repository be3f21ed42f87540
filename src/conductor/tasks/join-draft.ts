import type { Attempt } from "../../engine/run.ts";
import { type JsonObject, keysOf, setMember } from "../../expressions/json.ts";
import { weigh } from "../../expressions/limits.ts";
import { atOnce, type Sliced } from "../../expressions/slices.ts";
import { summarize } from "../../expressions/summarize.ts";
import type { Rows } from "../rows/rows.ts";

/** Of about 64 KiB each. */
const PIECES_PER_STEP = 16;

/**
 * The output of a wide dynamic fork's JOIN, gathered and printed over several steps. It only saves time: it is never
 * stored, and the last step makes the same output without it.
 */
export class JoinDraft {
  static rowsPerStep = 10_000;
  private readonly joined: (Attempt | undefined)[] = [];
  private readonly output: JsonObject = {};
  private bytes = 0;
  private printing: Sliced<void> | undefined;

  /** How many steps go before the last. */
  static stepsFor(width: number): number {
    return width <= JoinDraft.rowsPerStep ? 0 : 2 * Math.ceil(width / JoinDraft.rowsPerStep);
  }

  constructor(
    private readonly width: number,
    private readonly mostBytes: number,
  ) {}

  advance(rows: Rows, rowAt: (index: number) => Attempt | undefined): void {
    const { joined, output } = this;
    if (joined.length < this.width) {
      for (const end = Math.min(joined.length + JoinDraft.rowsPerStep, this.width); joined.length < end; ) {
        const row = rowAt(joined.length);
        joined.push(row);
        const own = row ? rows.output(row) : {};
        this.bytes += weigh(own);
        if (row && keysOf(own).length > 0) setMember(output, rows.referenceName(row), own);
      }
    } else if (this.bytes <= this.mostBytes) {
      this.printing ??= summarize(output, Object.keys(output));
      for (let piece = 0; piece < PIECES_PER_STEP; piece++) this.printing.next();
    }
  }

  /** Undefined unless it was made of these very rows. */
  outputOf(joined: Attempt[]): JsonObject | undefined {
    if (!this.printing || joined.length !== this.width || joined.some((row, index) => row !== this.joined[index]))
      return undefined;
    atOnce(this.printing);
    return this.output;
  }
}
