export async function init(): Promise<number> {
  throw new Error("Not built yet");
}
