import type { ClientOptions } from "../client.ts";
import { operate } from "../operate.ts";

type Options = ClientOptions & { item?: number; comment?: string; field?: Record<string, string> };

function answering(action: string): (id: string, task: string | undefined, options: Options) => Promise<number> {
  return (id, task, options) =>
    operate(id, action, { task, item: options.item, comment: options.comment, textFields: options.field }, options);
}

export const approve = answering("approve");
export const reject = answering("reject");
