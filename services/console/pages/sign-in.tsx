import type { VNode } from "preact";
import { statement } from "../format.js";
import { Logo } from "../parts/frame.js";

interface Properties {
  readonly cause: string | null;
  /** The issuer's address, if the cluster has single sign-on. */
  readonly provider: string | null;
  onToken(token: string): void;
  onProvider(): void;
}

export function SignInPage({ cause, provider, onToken, onProvider }: Properties): VNode {
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    const typed = String(new FormData(event.target as HTMLFormElement).get("token"));
    // People paste the whole link, and terminals break long lines.
    onToken(typed.replace(/\s/g, "").replace(/^.*#token=/, ""));
  };
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <div class="brand">
          <Logo />
          Heddle
        </div>
        <h1>Sign in</h1>
        {cause && (
          <p class="banner bad" role="alert">
            {statement(cause)}
          </p>
        )}
        {provider && (
          <button type="button" class="primary" onClick={onProvider}>
            Sign in at {new URL(provider).host}
          </button>
        )}
        <label>
          Token
          <input name="token" type="password" required autocomplete="off" />
        </label>
        <button type="submit" class={provider ? undefined : "primary"}>
          {provider ? "Use this token" : "Sign in"}
        </button>
        <p class="muted">
          <code>heddle dev</code> prints a link that signs you in. On a shared cluster, an operator makes you a token
          with <code>heddle token issue</code>.
        </p>
      </form>
    </main>
  );
}
