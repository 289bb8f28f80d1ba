import { once } from "node:events";
import { get as getHttp, type IncomingMessage } from "node:http";
import { get as getHttps } from "node:https";

const redirectLimit = 20;
const redirects = new Set([301, 302, 303, 307, 308]);

/**
 * The bytes at an address, as curl would save them. `fetch` would unpack a .tar.gz that is served with
 * `Content-Encoding: gzip`.
 */
export async function* download(address: string, timeoutMs: number, abort: AbortSignal): AsyncGenerator<Uint8Array> {
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(new Error(`it was not fetched within ${timeoutMs} ms`)), timeoutMs);
  const signal = AbortSignal.any([abort, timeout.signal]);
  try {
    let url = new URL(address);
    for (let followed = 0; followed <= redirectLimit; followed++) {
      const get = url.protocol === "https:" ? getHttps : getHttp;
      const request = get(url, { signal, headers: { "accept-encoding": "identity", "user-agent": "heddle" } });
      // A later error ends the response too.
      const [response] = (await once(
        request.on("error", () => {}),
        "response",
      )) as [IncomingMessage];
      const { statusCode = 0, headers } = response;
      if (statusCode === 200) return yield* response;
      response.destroy();
      if (!redirects.has(statusCode) || !headers.location) throw new Error(`the server answered ${statusCode}`);
      url = new URL(headers.location, url);
    }
    throw new Error(`the server redirected more than ${redirectLimit} times`);
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    clearTimeout(timer);
  }
}
