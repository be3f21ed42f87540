import { parseDurationMs } from "../expressions/duration.ts";

export interface FilterOptions {
  flow?: string;
  status?: string;
  trigger?: string;
  since?: string;
  until?: string;
  endedSince?: string;
  endedUntil?: string;
  input?: Record<string, string>;
  text?: string;
}

/** The filter as the API takes it. A duration is that long ago. */
export function filterOf(options: FilterOptions): Record<string, string | string[] | undefined> {
  const { flow, status, trigger, text } = options;
  const [since, until] = [moment(options.since), moment(options.until)];
  const [endedSince, endedUntil] = [moment(options.endedSince), moment(options.endedUntil)];
  const input = options.input && Object.entries(options.input).map(([name, value]) => `${name}=${value}`);
  return { flow, status, trigger, since, until, endedSince, endedUntil, input, text };
}

function moment(text: string | undefined): string | undefined {
  const agoMs = parseDurationMs(text);
  return agoMs === undefined ? text : new Date(Math.max(0, Date.now() - agoMs)).toJSON();
}
