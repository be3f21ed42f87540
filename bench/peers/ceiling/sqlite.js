import Sqlite from "better-sqlite3";

export function open(file) {
  const db = new Sqlite(file);
  db.pragma("journal_mode = WAL");
  db.pragma("synchronous = FULL");
  db.exec(`CREATE TABLE runs (id TEXT PRIMARY KEY, input TEXT, output TEXT);
    CREATE TABLE tasks (id INTEGER PRIMARY KEY, run TEXT, step INTEGER, worker TEXT, input TEXT, output TEXT)`);
  const writeRun = db.prepare("INSERT INTO runs VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET output = excluded.output");
  const writeTask = db.prepare(`INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?)
    ON CONFLICT DO UPDATE SET worker = excluded.worker, output = excluded.output`);
  const readOutput = db.prepare("SELECT output FROM runs WHERE id = ?").pluck();
  const write = db.transaction((runs, tasks) => {
    for (const row of runs) writeRun.run(row);
    for (const row of tasks) writeTask.run(row);
  });
  return { write, readOutput: (id) => readOutput.get(id) };
}
