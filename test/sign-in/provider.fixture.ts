import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const page = (ctx, body) => Object.assign(ctx, { type: "html", body });

/**
 * A real OpenID Connect provider, with pages of its own that ask only for a name. It answers 503 until `admit` has
 * registered the gateway. Tests change `accounts`, from name to claims, and `isAway`.
 */
export async function startProvider() {
  let provider = null;
  let handle = null;
  const server = createServer((request, response) => {
    if (provider === null || self.isAway) response.writeHead(503).end();
    else if (request.url.startsWith("/interaction/")) void interact(request, response);
    else handle(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  async function interact(request, response) {
    if (request.method === "GET") {
      response.writeHead(200, { "content-type": "text/html" });
      return response.end('<form method="post"><label>Name <input name="name"></label><button>Go</button></form>');
    }
    const accountId = new URLSearchParams(await text(request)).get("name");
    if (!self.accounts.has(accountId))
      return provider.interactionFinished(request, response, { error: "access_denied" });
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    await provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  }

  const self = {
    issuer: `http://127.0.0.1:${server.address().port}`,
    accounts: new Map(),
    isAway: false,
    admit(gatewayUrl) {
      const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
      provider = new Provider(self.issuer, {
        clients: [
          {
            client_id: "heddle",
            token_endpoint_auth_method: "none",
            grant_types: ["authorization_code", "refresh_token", "urn:ietf:params:oauth:grant-type:device_code"],
            redirect_uris: [`${gatewayUrl}/`],
          },
        ],
        jwks: { keys: [key] },
        cookies: { keys: ["for tests"] },
        claims: { openid: ["sub"], profile: ["preferred_username"], groups: ["groups"] },
        findAccount: (_ctx, sub) =>
          self.accounts.has(sub) ? { accountId: sub, claims: () => ({ sub, ...self.accounts.get(sub) }) } : undefined,
        ttl: {
          AccessToken: 600,
          DeviceCode: 600,
          Grant: 600,
          IdToken: 600,
          Interaction: 600,
          RefreshToken: 600,
          Session: 600,
        },
        renderError: (ctx, { error }) => page(ctx, error),
        features: {
          devInteractions: { enabled: false },
          deviceFlow: {
            enabled: true,
            userCodeInputSource: page,
            userCodeConfirmSource: page,
            successSource: (ctx) => page(ctx, "done"),
          },
        },
      });
      handle = provider.callback();
    },

    /** Does what a person does with the link that `heddle login` prints. */
    async confirmDevice(link, name) {
      const cookies = new Map();
      const visit = async (url, form) => {
        const headers = { cookie: [...cookies.values()].join("; ") };
        const post = form && { method: "POST", body: new URLSearchParams(form) };
        const response = await fetch(url, { headers, redirect: "manual", ...post });
        for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
        const next = response.headers.get("location");
        return next ? visit(new URL(next, url)) : { url, html: await response.text() };
      };
      const [, xsrf] = /name="xsrf" value="(\w+)"/.exec((await visit(link)).html);
      const userCode = new URL(link).searchParams.get("user_code");
      const asked = await visit(`${self.issuer}/device`, { xsrf, user_code: userCode, confirm: "yes" });
      await visit(asked.url, { name });
    },
    close: () => server.close().closeAllConnections(),
  };
  return self;
}
