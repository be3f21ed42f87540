export const STORES = ["SQLite", "PostgreSQL", "MySQL"];

/** Each bounds Baton's median, divided by that of `rival`, on every store unless it names its `stores`. */
export const TARGETS = [
  { title: "Baton's own workers", what: "workers", rival: "Ceiling", least: 1, stores: ["SQLite"] },
  { title: "Baton's own workers", what: "workers", rival: "Restate", least: 1.5, stores: ["SQLite"] },
  { title: "Baton's own workers", what: "workers", rival: "DBOS", least: 3, stores: ["PostgreSQL"] },
  { title: "`update-v2`", what: "tasks", rival: "Ceiling", least: 0.5 },
  { title: "`update-v2`", what: "tasks", rival: "Conductor", least: 30 },
  { title: "Poll and update", what: "polling", rival: "Ceiling", least: 0.5 },
  { title: "Poll and update", what: "polling", rival: "Conductor", least: 30 },
  { title: "One run alone, time", what: "alone", rival: "Ceiling", most: 2 },
  { title: "Ten jq tasks", what: "jq", rival: "Conductor", least: 4, stores: ["SQLite"] },
  { title: "100 KB payloads", what: "payloads", rival: "Conductor", least: 10, stores: ["SQLite"] },
  { title: "Four servers", what: "cluster", rival: "One server", least: 3, stores: ["PostgreSQL"] },
  { title: "Four servers, database CPU", what: "cluster-cpu", rival: "One server", most: 1.25, stores: ["PostgreSQL"] },
];
