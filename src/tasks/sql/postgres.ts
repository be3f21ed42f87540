import { once } from "node:events";
import { connect } from "node:net";
import pg from "pg";
import { type Json, numberFromText, parseJson } from "../../expressions/json.ts";
import { plainValue } from "./rows.ts";
import { CONNECT_TIMEOUT_MS, type Session } from "./session.ts";

const CANCEL_REQUEST_CODE = 80877102;
const SETTINGS = "SET TIME ZONE 'UTC'; SET DateStyle = ISO; SET bytea_output = hex";
/** Makes the server end the query if this process dies. Only some versions and systems have it. */
const WATCH_CLIENT = "SET client_connection_check_interval = '1s'";

type Reader = (text: string) => Json;
type Nested = string | null | Nested[];

const asText: Reader = (text) => text;
const asFloat: Reader = (text) => plainValue(Number(text));
const asTime: Reader = (text) => text.replace(" ", "T").replace(/\+00$/, "Z");
/** Each type's id, that of its arrays, and how its text is read. All other types stay text. */
const TYPES: [id: number, arrayId: number, read: Reader][] = [
  [16, 1000, (text) => text === "t"],
  [17, 1001, (text) => Buffer.from(text.slice(2), "hex").toString("base64")],
  [20, 1016, numberFromText],
  [21, 1005, Number],
  [23, 1007, Number],
  [25, 1009, asText],
  [114, 199, parseJson],
  [700, 1021, asFloat],
  [701, 1022, asFloat],
  [1043, 1015, asText],
  [1082, 1182, asText],
  [1114, 1115, asTime],
  [1184, 1185, asTime],
  [1700, 1231, asText],
  [2950, 2951, asText],
  [3802, 3807, parseJson],
];
const splitArray: (text: string) => Nested = pg.types.getTypeParser(1009 as number);
const READERS = new Map(
  TYPES.flatMap(([id, arrayId, read]): [number, Reader][] => {
    const each = (item: Nested): Json => (typeof item === "string" ? read(item) : (item?.map(each) ?? null));
    return [
      [id, read],
      [arrayId, (text) => each(splitArray(text))],
    ];
  }),
);

export function postgresSession(url: URL): Session {
  // Without this the driver gives `sslmode` meanings of its own.
  url.searchParams.set("uselibpqcompat", "true");
  const client = new pg.Client({
    connectionString: url.href,
    fallback_application_name: "baton",
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    types: { getTypeParser: (id: number) => READERS.get(id) ?? asText },
  });
  // A broken connection also fails the statement.
  client.on("error", () => {});
  return {
    async open() {
      await client.connect();
      await client.query(SETTINGS);
      await client.query(WATCH_CLIENT).catch(() => {});
    },
    run: ({ query: text, params: values }, rows) =>
      new Promise((resolve, reject) => {
        client.on("notice", () => rows.passOver());
        client.connection.stream.on("data", ({ length }: Buffer) => rows.receive(length));
        // The extended protocol takes one statement, with or without parameters.
        const config = { text, values, rowMode: "array", queryMode: "extended" };
        let columns: string[] | undefined;
        client
          .query(new pg.Query(config))
          .on("row", (row, result) => {
            columns ??= result?.fields.map(({ name }) => name) ?? [];
            rows.add(columns, row as Json[]);
          })
          .on("end", ({ rowCount }) => resolve(rowCount ?? 0))
          .on("error", reject);
      }),
    // The protocol's own request needs no free connection slot, and passes through poolers.
    async interrupt() {
      const { host, port, processID, secretKey } = client as pg.Client & { processID: number; secretKey: number };
      const address = host.startsWith("/") ? { path: `${host}/.s.PGSQL.${port}` } : { host, port };
      const request = Buffer.alloc(16);
      for (const [index, word] of [16, CANCEL_REQUEST_CODE, processID, secretKey].entries())
        request.writeInt32BE(word, index * 4);
      const socket = connect({ ...address, signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) });
      socket.resume().write(request);
      await once(socket, "close");
    },
    close() {
      void client.end().catch(() => {});
      client.connection.stream.destroy();
    },
  };
}
