/** How much a language model has read and written, as its provider counts. */
export type Usage = { inputTokens: number; outputTokens: number };

export function addUsage(total: Usage | undefined, more: Usage): Usage {
  return {
    inputTokens: (total?.inputTokens ?? 0) + more.inputTokens,
    outputTokens: (total?.outputTokens ?? 0) + more.outputTokens,
  };
}

export function describeUsage({ inputTokens, outputTokens }: Usage): string {
  return `${inputTokens.toLocaleString("en")} tokens in, ${outputTokens.toLocaleString("en")} out`;
}
