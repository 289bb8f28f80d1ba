/** Stops waiting when `abort` fires. The work goes on, for others who wait for it. */
export function abortable<T>(work: Promise<T>, abort: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(abort.reason);
    if (abort.aborted) onAbort();
    abort.addEventListener("abort", onAbort);
    work.then(resolve, reject).finally(() => abort.removeEventListener("abort", onAbort));
  });
}
