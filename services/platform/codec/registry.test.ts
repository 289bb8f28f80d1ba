import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { SchemaRegistry } from "./registry.js";

/** A double that gives one answer to everything. */
async function registryAnswering(status, body) {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push([request.url, request.headers.authorization]);
    response.writeHead(status, { connection: "close" }).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { seen, registry: new SchemaRegistry(`http://key:se%2Fcret@127.0.0.1:${server.address().port}/api/`) };
}

test("signs in with the user and password of its address", async () => {
  const { registry, seen } = await registryAnswering(200, '{"schema": "text"}');
  expect(await registry.schemaText(7)).toBe("text");
  expect(seen).toEqual([["/api/schemas/ids/7", `Basic ${btoa("key:se/cret")}`]]);
});

test("only the registry's own word means that a schema is absent", async () => {
  expect(await (await registryAnswering(404, '{"error_code": 40403}')).registry.schemaText(7)).toBeNull();
  for (const [status, body] of [
    [404, "Not found"],
    [401, "{}"],
    [200, "<html>"],
    [200, "{}"],
  ]) {
    const error = await (await registryAnswering(status, body)).registry.schemaText(7).catch((error) => error);
    expect(error.message).toMatch(/^cannot use the schema registry at http:\/\/127/);
  }
});

test.each(["registry:8081", "ftp://registry", "http://a:100%@registry"])("refuses the address %s", (address) => {
  expect(() => new SchemaRegistry(address)).toThrow("--schema-registry: expected a URL");
});
