/** One way in which a definition would not work here as it does on Conductor. */
export interface Finding {
  level: "differs" | "unsupported";
  /** The name under which `--allow` lets it in. What Baton cannot save at all has none. */
  feature?: string;
  /** The reference name of the task that it concerns. */
  task?: string;
  message: string;
}

export function differs(message: string): Finding {
  return { level: "differs", message };
}

export function unsupported(feature: string | undefined, message: string): Finding {
  return { level: "unsupported", feature, message };
}
