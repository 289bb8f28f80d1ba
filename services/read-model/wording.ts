const mostListed = 5;

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** The first few, and how many more there are. */
export function listed(items: readonly (string | number)[]): string {
  const shown = items.slice(0, mostListed).join(", ");
  return items.length > mostListed ? `${shown} and ${items.length - mostListed} more` : shown;
}
