import { randomBytes } from "node:crypto";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { tokenKeyOf } from "../auth/key-file.js";
import { issueToken } from "../auth/tokens.js";
import { bearerAuthentication, hangUpOnRevocation } from "./authenticate.js";
import { createHttpServer } from "./http-server.js";
import { addRoutes } from "./routes.js";

test("retiring a key cuts the streams of its tokens, and no others", async () => {
  const [old, next] = [tokenKeyOf(randomBytes(32)), tokenKeyOf(randomBytes(32))];
  const clusterKeys = new Map([old, next].map(({ publicKey }) => [publicKey, null]));
  const known = { clusterKeys, revokedTokens: new Set(), revokedUsers: new Map() };
  const trust = { node: null, ownKey: null, known: () => known };
  const server = createHttpServer(pino({ level: "silent" }));
  onTestFinished(() => server.close());
  const streams = [];
  hangUpOnRevocation(server, trust);
  addRoutes(server, bearerAuthentication(trust), (routes) =>
    routes.get("/log", { config: { role: "user" } }, (_, reply) => {
      streams.push(reply.hijack().raw);
      reply.raw.flushHeaders();
    }),
  );
  const url = await server.listen({ host: "127.0.0.1", port: 0 });
  const follow = async (key) => {
    const token = await issueToken(key, { user: "ann", groups: [], role: "user", ttlMs: 600_000 });
    return fetch(`${url}/log`, { headers: { authorization: `Bearer ${token}` } });
  };
  const [cut, kept] = [await follow(old), await follow(next)];

  clusterKeys.set(old.publicKey, Date.now());
  await expect(cut.text()).rejects.toThrow("terminated");
  streams[1].end("the rest");
  expect(await kept.text()).toBe("the rest");
});
