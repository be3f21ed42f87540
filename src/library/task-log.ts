const BATCH_CHARACTERS = 64 * 1024;

/** A task's lines on their way to the server, in order. Those written during one request share the next. */
export class TaskLog {
  private readonly batches: string[] = [];
  private sending: Promise<void> | undefined;
  private isRefused = false;

  constructor(
    private readonly send: (text: string) => Promise<unknown>,
    private readonly onRefused: (error: unknown) => void,
  ) {}

  write(line: string): void {
    if (this.isRefused) return;
    const last = this.batches.at(-1);
    if (last === undefined || last.length + line.length > BATCH_CHARACTERS) this.batches.push(`${line}\n`);
    else this.batches[this.batches.length - 1] = `${last}${line}\n`;
    this.sending ??= this.sendAll();
  }

  async flush(): Promise<void> {
    await this.sending;
  }

  private async sendAll(): Promise<void> {
    try {
      for (let text = this.batches.shift(); text; text = this.batches.shift()) await this.send(text);
    } catch (error) {
      this.isRefused = true;
      this.onRefused(error);
    }
    this.sending = undefined;
  }
}
