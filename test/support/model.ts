import { describe } from "vitest";

/** `.ci/model start chat` and `.ci/model start embeddings` print them. */
const urls = { chat: process.env.TEST_MODEL_URL, embeddings: process.env.TEST_EMBEDDINGS_URL };

/** A suite that is given the URLs of the real models. Without them it is skipped, except in CI. */
export const describeModel = (suite) =>
  describe.skipIf(!(urls.chat && urls.embeddings) && !process.env.CI)("a real model", () => suite(urls));
