import { write } from "../output.ts";

const REDRAW_MS = 100;
const COLOURS = { dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };
const [WRAP_OFF, WRAP_ON, ERASE_DOWN] = ["\x1b[?7l", "\x1b[?7h", "\x1b[J"];

export type Colour = keyof typeof COLOURS;

/** Lines that stay and scroll, and on a terminal a footer below them that is drawn again and again. */
export class Screen {
  readonly isLive: boolean;
  /** Off while a question is on the screen, which drawing would erase. */
  hasFooter = true;
  private readonly timer: NodeJS.Timeout | undefined;
  private footerRows = 0;
  private isClosed = false;

  constructor(
    private readonly stream: NodeJS.WriteStream,
    private readonly footer: (columns: number, rows: number) => string[],
  ) {
    this.isLive = stream.isTTY === true && process.env.TERM !== "dumb";
    if (this.isLive)
      this.timer = setInterval(() => this.hasFooter && stream.writableLength === 0 && this.print(""), REDRAW_MS);
  }

  paint(colour: Colour, text: string): string {
    return this.isLive && !process.env.NO_COLOR ? `\x1b[${COLOURS[colour]}m${text}\x1b[0m` : text;
  }

  /** `lines` is empty or ends with a line end. Resolves once the reader has taken it. */
  print(lines: string): Promise<void> {
    if (!this.isLive || (!this.hasFooter && this.footerRows === 0))
      return lines === "" ? Promise.resolve() : write(this.stream, lines);
    const erase = `\r${this.footerRows > 0 ? `\x1b[${this.footerRows}A` : ""}${ERASE_DOWN}`;
    const footer =
      this.isClosed || !this.hasFooter ? [] : this.footer(this.stream.columns || 80, (this.stream.rows || 24) - 1);
    this.footerRows = footer.length;
    // A footer line that wrapped would take two rows, and only one would be erased.
    return write(this.stream, erase + lines + WRAP_OFF + footer.map((line) => `${line}\n`).join("") + WRAP_ON);
  }

  close(): void {
    clearInterval(this.timer);
    this.isClosed = true;
    void this.print("");
  }
}
