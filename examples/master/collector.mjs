// Takes each task's count as `PUT /FROM/COUNT`, and answers with the sum so far. A task that runs twice counts once.
import { createServer } from "node:http";

const counts = new Map();

createServer((request, response) => {
  const [, from, count] = request.url.split("/");
  if (request.method === "PUT") counts.set(from, Number(count));
  response.end(String([...counts.values()].reduce((sum, each) => sum + each, 0)));
}).listen(Number(process.env.HEDDLE_PORT_HTTP));
