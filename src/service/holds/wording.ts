// The command line and the console say it alike.

export function describeHold({
  flow,
  wholeServer,
  by,
}: {
  flow: string | null;
  wholeServer: boolean;
  by: string;
}): string {
  const what = wholeServer ? "The whole server is" : flow === null ? "All flows are" : `Flows that match ${flow} are`;
  return `${what} on hold, by ${by}`;
}

export function describeHeldWork({ waiting, underWay }: { waiting: number; underWay: number }): string {
  const attempts = underWay === 1 ? "1 attempt is" : `${underWay || "No"} attempts are`;
  return `${attempts} still under way, and ${waiting === 1 ? "1 run waits" : `${waiting || "no"} runs wait`}.`;
}
