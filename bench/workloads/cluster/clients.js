import { register } from "../../conductor.js";
import { Connection } from "../../connection.js";
import { withWorkers } from "../../loads/workers.js";
import { withAll } from "../../servers.js";

/** Each client keeps its connection to one server, as behind a load balancer that spreads connections. */
function byConnection(servers, index) {
  const { url, key } = servers[index % servers.length];
  return new Connection(url, key);
}

/** Each request goes to any server, as behind a load balancer that spreads requests. */
export function byRequest(servers) {
  const connections = servers.map(({ url, key }) => new Connection(url, key));
  return {
    request: (...request) => connections[Math.floor(Math.random() * connections.length)].request(...request),
    close() {
      for (const connection of connections) connection.close();
    },
  };
}

/** For a load on Conductor's API. All the clients share one workflow, and so one queue. */
export const clientsOf =
  (load, connect = byConnection) =>
  async (servers, inFlight, work) => {
    const connections = Array.from({ length: inFlight }, (_, index) => connect(servers, index));
    try {
      const name = await register(connections[0], load.define);
      return await work((seconds) => load.play(connections, name, seconds));
    } finally {
      for (const connection of connections) connection.close();
    }
  };

/** A program for each server, which starts, serves and awaits runs through the library. All share one queue. */
export function libraryWorkers(servers, inFlight, work) {
  const programs = servers.map((server) => (use) => withWorkers(server, inFlight / servers.length, use, "shared"));
  return withAll(programs, (plays) => work((seconds) => Promise.all(plays.map((play) => play(seconds)))));
}
