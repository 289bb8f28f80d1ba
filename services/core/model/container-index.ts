import type { Container } from "./containers.js";

/**
 * The collections of live containers. Every grant and every end changes three of them in each service, and with a
 * million containers a `Set` or `Map` waits on memory several times for each change. So the lists are linked through
 * the containers themselves, and ids, which mostly count up, are looked up by the page.
 */

/** A container's neighbours in its three lists. Nothing outside this file reads them. */
export interface Links {
  olderInCluster: Container | null;
  newerInCluster: Container | null;
  olderOnNode: Container | null;
  newerOnNode: Container | null;
  olderOfRequest: Container | null;
  newerOfRequest: Container | null;
}

/** Oldest first. */
abstract class ContainerList implements Iterable<Container> {
  #size = 0;
  #oldest: Container | null = null;
  #newest: Container | null = null;

  protected abstract older(container: Container): Container | null;
  protected abstract newer(container: Container): Container | null;
  /** Makes them neighbours. Null stands for an end of the list. */
  protected abstract join(older: Container | null, newer: Container | null): void;

  get size(): number {
    return this.#size;
  }

  /** It must be in no list of this kind. */
  add(container: Container): void {
    this.join(this.#newest, container);
    this.#oldest ??= container;
    this.#newest = container;
    this.#size++;
  }

  /** It must be in this list. */
  delete(container: Container): void {
    const older = this.older(container);
    const newer = this.newer(container);
    this.join(older, newer);
    if (older === null) this.#oldest = newer;
    if (newer === null) this.#newest = older;
    // Or whoever keeps one that has ended would keep all that followed it.
    this.join(null, container);
    this.join(container, null);
    this.#size--;
  }

  toArray(): Container[] {
    const all: Container[] = [];
    for (let container = this.#oldest; container !== null; container = this.newer(container)) all.push(container);
    return all;
  }

  /** Goes through a copy, so the loop may end containers, and then still meets them. */
  [Symbol.iterator](): IterableIterator<Container> {
    return this.toArray().values();
  }
}

export class NodeContainers extends ContainerList {
  protected older(container: Container): Container | null {
    return container.olderOnNode;
  }

  protected newer(container: Container): Container | null {
    return container.newerOnNode;
  }

  protected join(older: Container | null, newer: Container | null): void {
    if (older !== null) older.newerOnNode = newer;
    if (newer !== null) newer.olderOnNode = older;
  }
}

export class RequestContainers extends ContainerList {
  protected older(container: Container): Container | null {
    return container.olderOfRequest;
  }

  protected newer(container: Container): Container | null {
    return container.newerOfRequest;
  }

  protected join(older: Container | null, newer: Container | null): void {
    if (older !== null) older.newerOfRequest = newer;
    if (newer !== null) newer.olderOfRequest = older;
  }
}

/** Small, because one container that outlives the rest keeps its page. */
const idsPerPage = 32;

export class ClusterContainers extends ContainerList {
  readonly #pages = new Map<number, (Container | undefined)[]>();

  get(id: number): Container | undefined {
    return this.#pages.get(pageOf(id))?.[placeOf(id)];
  }

  has(id: number): boolean {
    return this.get(id) !== undefined;
  }

  override add(container: Container): void {
    super.add(container);
    const { id } = container;
    let page = this.#pages.get(pageOf(id));
    if (page === undefined) {
      page = new Array<Container | undefined>(idsPerPage).fill(undefined);
      this.#pages.set(pageOf(id), page);
    }
    page[placeOf(id)] = container;
  }

  override delete(container: Container): void {
    super.delete(container);
    const { id } = container;
    const page = this.#pages.get(pageOf(id)) ?? [];
    page[placeOf(id)] = undefined;
    if (page.every((other) => other === undefined)) this.#pages.delete(pageOf(id));
  }

  protected older(container: Container): Container | null {
    return container.olderInCluster;
  }

  protected newer(container: Container): Container | null {
    return container.newerInCluster;
  }

  protected join(older: Container | null, newer: Container | null): void {
    if (older !== null) older.newerInCluster = newer;
    if (newer !== null) newer.olderInCluster = older;
  }
}

function pageOf(id: number): number {
  return Math.floor(id / idsPerPage);
}

function placeOf(id: number): number {
  return id & (idsPerPage - 1);
}
