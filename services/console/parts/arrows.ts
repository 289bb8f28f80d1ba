/**
 * Moves the focus among the links of a long list, which then takes one stop of the Tab key instead of thousands.
 * Up and down go to the nearest link in another row.
 */
export function moveByArrows(event: KeyboardEvent): void {
  const links = [...(event.currentTarget as Element).querySelectorAll<HTMLElement>("a[tabindex]")];
  const place = links.indexOf(event.target as HTMLElement);
  if (place < 0 || event.altKey || event.metaKey) return;
  const moves: Record<string, () => HTMLElement | undefined> = {
    ArrowLeft: () => links[place - 1],
    ArrowRight: () => links[place + 1],
    ArrowUp: () => inNextRow(links.slice(0, place + 1).reverse()),
    ArrowDown: () => inNextRow(links.slice(place)),
    Home: () => links[0],
    End: () => links.at(-1),
  };
  const move = moves[event.key];
  if (move === undefined) return;
  event.preventDefault();
  move()?.focus();
}

function inNextRow([from, ...others]: HTMLElement[]): HTMLElement | undefined {
  const { left = 0, width = 0 } = from?.getBoundingClientRect() ?? {};
  const sameColumn = (link: HTMLElement): boolean => Math.abs(link.getBoundingClientRect().left - left) < width / 2;
  return others.find((link) => link.parentElement !== from?.parentElement || sameColumn(link));
}
