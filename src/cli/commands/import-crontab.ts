export interface CrontabImportOptions {
  json?: boolean;
}

export async function importCrontab(_file: string, _options: CrontabImportOptions): Promise<number> {
  throw new Error("Not built yet");
}
