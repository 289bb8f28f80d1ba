import { InputError } from "../core/errors.js";
import type { Request } from "../core/messages.generated.js";

/** Gives the indexes to each request that has several containers and no gang. The others run whole. */
export function withIndexes(requests: readonly Request[], indexes: string): Request[] {
  const isIndexed = ({ count, gang }: Request): boolean => count > 1 && gang === null;
  if (!requests.some(isIndexed)) {
    throw new InputError("indexes can be chosen only in a request with a count above 1 and no gang");
  }
  return requests.map((request) => (isIndexed(request) ? { ...request, indexes } : request));
}
