export interface ConductorImportOptions {
  json?: boolean;
}

export async function importConductor(_url: string, _options: ConductorImportOptions): Promise<number> {
  throw new Error("Not built yet");
}
