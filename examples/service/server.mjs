import { createServer } from "node:http";

const { HEDDLE_INDEX, HEDDLE_NODE, HEDDLE_PORT_HTTP, LISTEN } = process.env;

const server = createServer((_request, response) => response.end(`copy ${HEDDLE_INDEX} on ${HEDDLE_NODE}\n`));
server.listen(Number(HEDDLE_PORT_HTTP), LISTEN);

// A drain, a preemption and a kill all begin with SIGTERM, which leaves killGrace to finish open requests.
process.on("SIGTERM", () => server.close());
