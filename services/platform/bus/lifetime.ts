/** The `done` promise of a subscription, with the means to settle it. */
export interface Lifetime {
  readonly done: Promise<void>;
  finish(): void;
  fail(error: unknown): void;
}

export function createLifetime(): Lifetime {
  let finish = (): void => {};
  let fail = (_error: unknown): void => {};
  const done = new Promise<void>((resolve, reject) => {
    finish = resolve;
    fail = reject;
  });
  // Its owner may look only later, and until then a failure must not count as unhandled.
  done.catch(() => {});
  return { done, finish, fail };
}
