import { sentence } from "../format.js";
import { brand } from "../parts/frame.js";
import { h, type Tree } from "../tree.js";

interface SignIn {
  withToken(token: string): void;
  atProvider(): void;
}

/** `provider` is the issuer's address, if the cluster has single sign-on. */
export function signInPage(cause: string | null, provider: string | null, signIn: SignIn): Tree {
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    const typed = String(new FormData(event.target as HTMLFormElement).get("token"));
    // People paste the whole link, and terminals break long lines.
    signIn.withToken(typed.replace(/\s/g, "").replace(/^.*#token=/, ""));
  };
  return h(
    "main.sign-in",
    { key: "sign-in" },
    h(
      "form.card",
      { on: { submit } },
      h("div.brand", {}, brand()),
      h("h1", {}, "Sign in"),
      cause && h("p.banner.bad", { key: "cause", role: "alert" }, `${sentence(cause)}.`),
      provider &&
        h(
          "button.primary",
          { key: "provider", type: "button", on: { click: signIn.atProvider } },
          `Sign in at ${new URL(provider).host}`,
        ),
      h("label", {}, "Token", h("input", { name: "token", type: "password", required: true, autocomplete: "off" })),
      h(provider ? "button" : "button.primary", {}, provider ? "Use this token" : "Sign in"),
      h(
        "p.muted",
        {},
        h("code", {}, "heddle dev"),
        " prints a link that signs you in. On a shared cluster, an operator makes you a token with ",
        h("code", {}, "heddle token issue"),
        ".",
      ),
    ),
  );
}
