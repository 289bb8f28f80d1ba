/**
 * Closes what a service has opened, the last first. It is the part of `AsyncDisposableStack` that Node.js 20 lacks and
 * Heddle needs.
 */
export class DisposerStack {
  readonly #disposers: (() => unknown)[] = [];
  #disposed: Promise<void> | null = null;

  defer(dispose: () => unknown): void {
    this.#disposers.push(dispose);
  }

  /**
   * Runs each disposer once, and waits for it before the next. One that fails does not keep the others from running:
   * its error is thrown at the end, or an `AggregateError` if several failed. Later calls share the first one's
   * outcome.
   */
  disposeAsync(): Promise<void> {
    this.#disposed ??= this.#runAll();
    return this.#disposed;
  }

  async #runAll(): Promise<void> {
    const errors: unknown[] = [];
    for (const dispose of this.#disposers.splice(0).reverse()) {
      try {
        await dispose();
      } catch (error) {
        errors.push(error);
      }
    }
    if (errors.length > 0) throw errors.length === 1 ? errors[0] : new AggregateError(errors, "could not close");
  }
}
