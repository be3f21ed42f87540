export async function completion(): Promise<number> {
  throw new Error("Not built yet");
}
