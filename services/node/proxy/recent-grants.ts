export interface RecentGrant {
  readonly application: string;
  readonly node: string;
  /** The container's dominant share of the node. */
  readonly share: number;
  readonly atMs: number;
}

export interface Unreflected {
  readonly shareByNode: Map<string, number>;
  /** How many are the application's own. */
  readonly own: number;
}

/** A proxy hears of no ends while the committer is away, so it takes what it granted to fade at this rate. */
const halfLifeMs = 1_000;
const horizonMs = 10 * halfLifeMs;
const lengthLimit = 4_096;

export function faded(ageMs: number): number {
  return ageMs > horizonMs ? 0 : 2 ** (-Math.max(0, ageMs) / halfLifeMs);
}

/** What a proxy has granted lately, to all its applications. */
export class RecentGrants {
  /** How many were ever added. A policy reflects the grants up to some value of this. */
  mark = 0;
  private readonly grants: RecentGrant[] = [];

  add(grant: RecentGrant): void {
    this.mark++;
    if (this.grants.push(grant) > 2 * lengthLimit) this.grants.splice(0, lengthLimit);
  }

  since(mark: number, application: string, nowMs: number): Unreflected {
    const shareByNode = new Map<string, number>();
    let own = 0;
    for (let back = 1; back <= this.mark - mark; back++) {
      const grant = this.grants.at(-back);
      const weight = grant ? faded(nowMs - grant.atMs) : 0;
      if (!grant || weight === 0) break;
      shareByNode.set(grant.node, (shareByNode.get(grant.node) ?? 0) + grant.share * weight);
      if (grant.application === application) own += weight;
    }
    return { shareByNode, own };
  }
}
