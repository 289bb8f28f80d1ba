import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { resolveImage } from "./registry.js";

const manifest = JSON.stringify({ layers: [{ digest: `sha256:${"a".repeat(64)}`, size: 7 }] });

/** A double of a registry with a token service, as Docker Hub has. It gives team/app to the login "good". */
async function resolver() {
  const server = createServer(({ url, headers }, response) => {
    const { pathname, searchParams } = new URL(url, "http://double");
    const asksRight = `${searchParams.get("service")} ${searchParams.get("scope")}` === "hub repository:team/app:pull";
    const challenge = `Bearer realm="http://${headers.host}/token",service="hub"`;
    const token = asksRight && headers.authorization === "Basic good" ? "granted" : "anonymous";
    if (pathname === "/token") response.end(JSON.stringify({ token }));
    else if (pathname.endsWith("/busy")) response.writeHead(429).end("<html>");
    else if (headers.authorization === "Bearer granted") response.end(manifest);
    else response.writeHead(401, { "www-authenticate": challenge }).end('{"errors":[{"code":"DENIED"}]}');
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const reference = { registry: `127.0.0.1:${server.address().port}`, repository: "team/app", tag: "1", digest: null };
  return (login, more = {}) => resolveImage({ ...reference, ...more }, { login, insecure: true });
}

test("a login is exchanged for a token, and a refusal is final unless it may pass", async () => {
  const resolve = await resolver();
  expect(await resolve("good")).toMatchObject({ compressedBytes: 7 });
  await expect(resolve(null)).rejects.toMatchObject({
    retriable: false,
    message: expect.stringMatching(/401 \(DENIED\).*the secret named registry/),
  });
  await expect(resolve("good", { tag: "busy" })).rejects.toMatchObject({ retriable: true });
});

test("a registry cannot claim a digest, such as that of a private image in the cache", async () => {
  const resolve = await resolver();
  await expect(resolve("good", { digest: `sha256:${"b".repeat(64)}` })).rejects.toThrow("sent another image");
});
