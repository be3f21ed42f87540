import type { Provider } from "./provider.ts";

export const kafka: Provider = (topic, { url, group = "conductor-group" }) => ({
  url,
  address: (id) => ({ topic, key: id, headers: {} }),
  subscribe: async ({ sinceMs }) => ({ url, topic, group, sinceMs }),
});
