/** Keeps a container from starting, and says more about that than any other error does. */
export class StartFailure extends Error {
  /** False if another run would fail in the same way. */
  readonly retriable: boolean;
  readonly exitCode: number | null;

  constructor(message: string, options: { retriable?: boolean; exitCode?: number; cause?: unknown } = {}) {
    super(message, options);
    this.retriable = options.retriable ?? true;
    this.exitCode = options.exitCode ?? null;
  }
}
