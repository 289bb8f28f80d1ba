import type * as z from "zod";
import { record, text, view, whole } from "./fields.js";

export const signInMethods = view("SignInMethods", {
  issuer: text.nullable().describe("The OpenID Connect provider, or null if people get tokens from an operator."),
});
export type SignInMethods = z.infer<typeof signInMethods>;

export const session = view(
  "Session",
  {
    token: text,
    lifetimeMs: whole.describe("How long the token is good for. Renew it when half of that has passed."),
    renewal: text.nullable().describe("A secret that gets the next token, once. Null if the provider allows none."),
  },
  "A person's sign-in. All its tokens have one id, so revoking any of them ends it.",
);
export type Session = z.infer<typeof session>;

export const deviceSignIn = view("DeviceSignIn", {
  deviceCode: text.describe("A secret to poll with."),
  userCode: text.describe("What the person enters or confirms at the provider."),
  url: text.describe("Where the person does that."),
  intervalMs: whole.describe("The least time between polls."),
});
export type DeviceSignIn = z.infer<typeof deviceSignIn>;

export const devicePoll = view("DevicePoll", {
  session: session.nullable().describe("Null while the person has not finished."),
  slowDownMs: whole.describe("To add to the time between polls."),
});
export type DevicePoll = z.infer<typeof devicePoll>;

export const browserChecks = record({ state: text, nonce: text, codeVerifier: text });
export type BrowserChecks = z.infer<typeof browserChecks>;

export const browserSignIn = view("BrowserSignIn", {
  url: text.describe("Where to send the browser."),
  checks: browserChecks.describe("Secrets to keep in the browser until the provider sends it back."),
});
export type BrowserSignIn = z.infer<typeof browserSignIn>;
