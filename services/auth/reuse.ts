const reuseMs = 5_000;

/** Lets a burst of calls under one name share a token, as signing and checking one cost more than its use. */
export function reusing(): (name: string, issue: () => Promise<string>) => Promise<string> {
  const recent = new Map<string, Promise<string>>();
  return (name, issue) => {
    let token = recent.get(name);
    if (token === undefined) {
      token = issue();
      recent.set(name, token);
      setTimeout(() => recent.delete(name), reuseMs).unref();
    }
    return token;
  };
}
