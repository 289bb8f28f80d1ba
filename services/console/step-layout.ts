/** Arranges a job's steps in columns, each step to the right of all that it waits for. */
export interface Step {
  readonly id: string;
  /** Ids. Those of no step are ignored. */
  readonly needs: readonly string[];
}

export interface Place {
  readonly column: number;
  /** In heights of a step, from the top. */
  top: number;
}

export interface Layout {
  readonly steps: ReadonlyMap<string, Place>;
  /** `via` has a gap between the steps of each column that the edge passes, so that it runs behind none. */
  readonly edges: readonly { readonly from: string; readonly to: string; readonly via: readonly Place[] }[];
  readonly columns: number;
  readonly height: number;
}

export const gapHeight = 0.25;

interface Slot extends Place {
  readonly height: number;
  /** The slots of the column before that lead here. */
  readonly sources: Slot[];
}

/** The steps have no cycle, since the cluster refuses a job with one. */
export function layOut(steps: readonly Step[]): Layout {
  const needsOf = new Map(steps.map(({ id, needs }) => [id, needs]));
  const columns: Slot[][] = [];
  const addSlot = (column: number, height: number, sources: Slot[]): Slot => {
    const slot = { column, top: 0, height, sources };
    columns[column] ??= [];
    columns[column].push(slot);
    return slot;
  };
  // A step's own slot, and then the gaps that all the edges from it share.
  const trails = new Map<string, [Slot, ...Slot[]]>();
  const edges: Layout["edges"][number][] = [];
  const trailOf = (id: string): [Slot, ...Slot[]] => {
    const known = trails.get(id);
    if (known !== undefined) return known;
    const needs = [...new Set(needsOf.get(id))].filter((need) => needsOf.has(need));
    const column = Math.max(0, ...needs.map((need) => trailOf(need)[0].column + 1));
    const sources = needs.flatMap((need) => {
      const trail = trailOf(need);
      const length = column - trail[0].column;
      while (trail.length < length) trail.push(addSlot(trail[0].column + trail.length, gapHeight, trail.slice(-1)));
      edges.push({ from: need, to: id, via: trail.slice(1, length) });
      return trail.slice(length - 1, length);
    });
    const trail: [Slot] = [addSlot(column, 1, sources)];
    trails.set(id, trail);
    return trail;
  };
  const places = new Map(steps.map(({ id }) => [id, trailOf(id)[0]]));

  const heightOf = (slots: readonly Slot[]): number => slots.reduce((sum, slot) => sum + slot.height, 0);
  const height = Math.max(0, ...columns.map(heightOf));
  // Near what leads to it, so that few edges cross.
  const pull = ({ sources }: Slot): number =>
    sources.reduce((sum, source) => sum + source.top + source.height / 2, 0) / (sources.length || 1);
  for (const slots of columns) {
    let top = (height - heightOf(slots)) / 2;
    for (const slot of slots.sort((a, b) => pull(a) - pull(b))) {
      slot.top = top;
      top += slot.height;
    }
  }
  return { steps: places, edges, columns: columns.length, height };
}
