import type { Registered } from "../core/messages.generated.js";

/** Joins the pages of an answer to Register. They can repeat, and a repeated call starts another answer. */
export class RegisteredPages {
  #asOf = -1;
  #pages = new Map<number, Registered>();

  /** The whole answer, as one page, once its last missing page has come. */
  add(page: Registered): Registered | null {
    if (page.asOf < this.#asOf) return null;
    if (page.asOf > this.#asOf) this.#pages.clear();
    this.#asOf = page.asOf;
    this.#pages.set(page.page, page);
    if (this.#pages.size < page.pages) return null;
    const pages = [...this.#pages.values()].sort((a, b) => a.page - b.page);
    return {
      ...page,
      page: 1,
      pages: 1,
      containers: pages.flatMap((each) => each.containers),
      requests: pages.flatMap((each) => each.requests),
    };
  }
}
