import type { FastifyRequest } from "fastify";
import * as z from "zod";
import { text } from "../../api/fields.js";
import { browserChecks, browserSignIn, devicePoll, deviceSignIn, session, signInMethods } from "../../api/sign-in.js";
import { limits } from "../../core/limits.js";
import { HttpError } from "../../http/http-error.js";
import type { Routes } from "../../http/routes.js";
import type { GatewayContext } from "../context.js";
import { RateLimit } from "../rate-limit.js";
import { Sessions, type SignInSettings } from "../sign-in/sessions.js";

const config = { role: null };
const address = z.url({ protocol: /^https?$/, error: "the address must be an http or https URL" });

function bodyOf<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, { error: `the body must have just ${Object.keys(shape).join(" and ")}` });
}

export function addSignInRoutes(routes: Routes, context: GatewayContext, settings: SignInSettings | undefined): void {
  const sessions = settings && new Sessions(settings, context);
  const rate = new RateLimit(limits.signInCallsPerAddress, limits.signInCallsPerGateway);
  /** These routes need no token, and each makes the gateway call the provider. */
  const admit = ({ ip }: FastifyRequest): Sessions => {
    if (!sessions) throw new HttpError("NOT_FOUND", "this cluster has no single sign-on; ask an operator for a token");
    if (!rate.allows(ip)) throw new HttpError("UNAVAILABLE", "there are too many calls to sign in; wait a minute");
    return sessions;
  };

  routes.get(
    "/v1/sign-in",
    {
      config,
      schema: { operationId: "signInMethods", summary: "Whether people can sign in", response: { 200: signInMethods } },
    },
    async () => ({ issuer: settings?.issuer.href ?? null }),
  );

  routes.post(
    "/v1/sign-in/device",
    {
      config,
      schema: {
        operationId: "startDeviceSignIn",
        summary: "Begin to sign in from a terminal",
        response: { 200: deviceSignIn },
      },
    },
    async (request) => admit(request).provider.startDeviceFlow(),
  );

  routes.post(
    "/v1/sign-in/device/poll",
    {
      config,
      schema: {
        operationId: "pollDeviceSignIn",
        summary: "Get the session, once the person has signed in at the provider",
        body: bodyOf({ deviceCode: text }),
        response: { 200: devicePoll },
      },
    },
    async (request) => {
      const sessions = admit(request);
      const answer = await sessions.provider.pollDeviceFlow(request.body.deviceCode);
      return "slowDownMs" in answer
        ? { session: null, ...answer }
        : { session: await sessions.open(request, answer), slowDownMs: 0 };
    },
  );

  routes.post(
    "/v1/sign-in/browser",
    {
      config,
      schema: {
        operationId: "startBrowserSignIn",
        summary: "Begin to sign in from a web page, with PKCE",
        body: bodyOf({ returnUrl: address }),
        response: { 200: browserSignIn },
      },
    },
    async (request) => admit(request).provider.startBrowserFlow(request.body.returnUrl),
  );

  routes.post(
    "/v1/sign-in/browser/finish",
    {
      config,
      schema: {
        operationId: "finishBrowserSignIn",
        summary: "Get the session for the address that the provider sent the browser back to",
        body: bodyOf({ returnedTo: address, checks: browserChecks }),
        response: { 200: session },
      },
    },
    async (request) => {
      const sessions = admit(request);
      const { returnedTo, checks } = request.body;
      return sessions.open(request, await sessions.provider.finishBrowserFlow(returnedTo, checks));
    },
  );

  routes.post(
    "/v1/sign-in/renew",
    {
      config,
      schema: {
        operationId: "renewSession",
        summary: "Get a session's next token",
        body: bodyOf({ renewal: text }),
        response: { 200: session },
      },
    },
    async (request) => admit(request).renew(request.body.renewal),
  );
}
