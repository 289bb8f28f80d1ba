import { sentence } from "../format.js";
import { brand } from "../parts/frame.js";
import { h, type Tree } from "../tree.js";

export function signInPage(cause: string | null, signIn: (token: string) => void): Tree {
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    const typed = String(new FormData(event.target as HTMLFormElement).get("token"));
    // People paste the whole link, and terminals break long lines.
    signIn(typed.replace(/\s/g, "").replace(/^.*#token=/, ""));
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
      h("label", {}, "Token", h("input", { name: "token", type: "password", required: true, autocomplete: "off" })),
      h("button.primary", {}, "Sign in"),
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
