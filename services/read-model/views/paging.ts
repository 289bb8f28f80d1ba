import type { Moment, Page, PageQuery } from "../../api/types.js";
import { InputError } from "../../core/errors.js";

export const defaultPageLength = 1_000;
export const longestPage = 10_000;

export function pageLength(limit: number = defaultPageLength): number {
  if (Number.isInteger(limit) && limit >= 1 && limit <= longestPage) return limit;
  throw new InputError(`limit is a whole number from 1 to ${longestPage}`);
}

export function numberCursor({ cursor }: PageQuery): number | null {
  if (cursor === undefined || cursor === "") return null;
  if (/^\d{1,16}$/.test(cursor)) return Number(cursor);
  throw new InputError("the cursor is not one that an earlier page gave");
}

/** `rest` is what follows the cursor, in order. One more than a page of it is enough. */
export function pageOf<Source, Item>(
  moment: Moment,
  rest: readonly Source[],
  query: PageQuery,
  cursorOf: (source: Source) => string | number,
  view: (source: Source) => Item,
): Page<Item> {
  const shown = rest.slice(0, pageLength(query.limit));
  const last = shown.at(-1);
  const next = last !== undefined && rest.length > shown.length ? String(cursorOf(last)) : null;
  return { ...moment, items: shown.map(view), next };
}

/** The choice that the text names, whatever its case. */
export function oneOf<Choice extends string>(what: string, text: string, choices: readonly Choice[]): Choice {
  const choice = choices.find((each) => each.toLowerCase() === text.trim().toLowerCase());
  if (choice !== undefined) return choice;
  throw new InputError(`${what} is one of ${choices.join(", ")}, not ${JSON.stringify(text)}`);
}
