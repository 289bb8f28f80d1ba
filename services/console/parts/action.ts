import { useState } from "preact/hooks";

export interface Action {
  readonly busy: boolean;
  /** The message of the last try, if that failed. */
  readonly failure: string | null;
  start(work: () => Promise<unknown>): void;
  /** Takes the failure back, once it no longer applies. */
  forget(): void;
}

/** The progress of what a button does. */
export function useAction(): Action {
  const [progress, setProgress] = useState<Pick<Action, "busy" | "failure">>({ busy: false, failure: null });
  const start = (work: () => Promise<unknown>): void => {
    setProgress({ busy: true, failure: null });
    work().then(
      () => setProgress({ busy: false, failure: null }),
      (error: Error) => setProgress({ busy: false, failure: error.message }),
    );
  };
  return { ...progress, start, forget: () => setProgress(({ busy }) => ({ busy, failure: null })) };
}

/** Tells one submission from another, so that a repeat after a lost answer runs once. It works on plain http too. */
export function newNonce(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}
